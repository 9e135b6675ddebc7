package limits

const (
	// TaskCharacters bounds a task's text, as platform.task@1 does.
	TaskCharacters = 100_000

	// RouterRequestBytes bounds a request to the router. The longest task, with every character
	// escaped as a surrogate pair, takes 1.2 MB.
	RouterRequestBytes = 2 << 20

	// TaskWebhooks bounds the webhooks of one task, as platform.task@1 does.
	TaskWebhooks = 8

	// IdempotencyKeyBytes bounds the key that a task is created under. A UUID takes 36.
	IdempotencyKeyBytes = 512

	// WebhookURLBytes bounds a webhook's address, which is stored with each delivery.
	WebhookURLBytes = 4096

	// OpenTasks bounds the unfinished tasks of one instance in one process. Each holds its text in memory.
	OpenTasks = 4096

	// TaskAttempts bounds the backend calls of one task, retries and checks included.
	TaskAttempts = 8

	// TaskPage bounds a page of the list of tasks.
	TaskPage = 200

	// BackendReplyBytes bounds a backend's reply and a fetched page.
	BackendReplyBytes = 8 << 20

	// TaskResultBytes bounds one answer, which is stored in its task's record.
	TaskResultBytes = 1 << 20

	// SearchFileBytes bounds a file that the folder search reads. Larger ones are left out.
	SearchFileBytes = 8 << 20

	// SearchFolderBytes bounds the text of the searched folder, whose index is held in memory.
	SearchFolderBytes = 256 << 20

	// RouterTrials is how many of an instance's latest labelled comparisons the planner fits itself to.
	RouterTrials = 10_000
)
