openapi: 3.0.3
info:
  title: lenscol
  version: "1"
  description: |
    What an LLM agent saw, did and spent. The `lens` operations are compatible with Lens v1beta1;
    the rest live under `/api/v1`. A turn is an OpenTelemetry trace, and a session is a group of turns.
    Whatever is not known is left out of a reply, never given as zero.
  license: {name: Apache-2.0, url: "https://www.apache.org/licenses/LICENSE-2.0"}
security:
  - bearer: []
  - apiKey: []
tags:
  - {name: lens, description: Lens v1beta1. Needs a key of scope `read` or `full`.}
  - {name: explore, description: "Search, totals and explanations. Needs the scope `read` or `full`. A parameter that is not listed is refused."}
  - {name: saved, description: "Saved charts, and dashboards of them. Reading needs the scope `read`, and changing `full`."}
  - {name: prompts, description: "Managed prompts, and the playground. Reading needs the scope `read`, and changing or running `full`."}
  - {name: evals, description: "Data sets, evaluators, review and experiments. Reading needs the scope `read`, and changing `full`."}
  - {name: manage, description: One instance's data and settings.}
  - {name: alerts, description: "Alerts, and where their notices go. A change needs the scope `full`."}
  - {name: owner, description: The whole server. Needs the owner's key.}
  - {name: server, description: Needs no key.}

paths:
  /iris/data/v1beta1/lens/instances/{instanceId}/agents:
    get:
      tags: [lens]
      operationId: ListAgents
      summary: List agents
      description: Every agent that has a stored session, however old, in order of id.
      parameters:
        - $ref: "#/components/parameters/instanceId"
      responses:
        "200":
          description: The agents.
          content: {application/json: {schema: {$ref: "#/components/schemas/AgentList"}}}
        default: {$ref: "#/components/responses/Problem"}

  /iris/data/v1beta1/lens/instances/{instanceId}/sessions:
    get:
      tags: [lens]
      operationId: ListSessions
      summary: List an agent's sessions
      description: |
        The most recently active come first. Later pages keep the first page's upper time bound, so a
        session that becomes active meanwhile drops out of the walk.
      parameters:
        - $ref: "#/components/parameters/instanceId"
        - {name: agentId, in: query, required: true, schema: {$ref: "#/components/schemas/Name"}}
        - name: range
          in: query
          required: true
          description: How far back to look. The reply's `effectiveRange` is what retention left of it.
          schema: {$ref: "#/components/schemas/Range"}
        - name: sessionIdPrefix
          in: query
          description: The start of a session id, in any letter case.
          schema: {type: string, minLength: 2, maxLength: 256}
        - name: userId
          in: query
          description: A whole user id, in any letter case.
          schema: {$ref: "#/components/schemas/Name"}
        - name: outcome
          in: query
          description: Keeps the sessions that have a turn with any of these outcomes.
          schema: {type: array, maxItems: 6, items: {$ref: "#/components/schemas/OutcomeFacet"}}
        - {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 200, default: 50}}
        - name: cursor
          in: query
          description: The previous page's `nextCursor`. With other filters than that page's it is refused.
          schema: {$ref: "#/components/schemas/Cursor"}
      responses:
        "200":
          description: One page.
          content: {application/json: {schema: {$ref: "#/components/schemas/SessionList"}}}
        default: {$ref: "#/components/responses/Problem"}

  /iris/data/v1beta1/lens/instances/{instanceId}/sessions/{sessionId}:
    get:
      tags: [lens]
      operationId: GetSession
      summary: Read a session
      parameters:
        - $ref: "#/components/parameters/instanceId"
        - $ref: "#/components/parameters/sessionId"
      responses:
        "200":
          description: The session and its turns, oldest first.
          content: {application/json: {schema: {$ref: "#/components/schemas/Session"}}}
        default: {$ref: "#/components/responses/Problem"}

  /iris/data/v1beta1/lens/instances/{instanceId}/turns/{turnId}:
    get:
      tags: [lens]
      operationId: GetTurn
      summary: Read a turn
      parameters:
        - $ref: "#/components/parameters/instanceId"
        - $ref: "#/components/parameters/turnId"
      responses:
        "200":
          description: The turn. Bodies appear as references only.
          content: {application/json: {schema: {$ref: "#/components/schemas/Turn"}}}
        default: {$ref: "#/components/responses/Problem"}

  /iris/data/v1beta1/lens/instances/{instanceId}/turns/{turnId}/content/{hash}:
    get:
      tags: [lens]
      operationId: GetContent
      summary: Read a body
      description: |
        A body is given only through a turn that refers to it. A hash that the turn does not refer to
        gets the same answer as one that has expired: 200, EXPIRED and no body. Stored bytes that
        fail their check are a 500 of type `/errors/content-integrity-failed`.
      parameters:
        - $ref: "#/components/parameters/instanceId"
        - $ref: "#/components/parameters/turnId"
        - {name: hash, in: path, required: true, schema: {$ref: "#/components/schemas/Hash"}}
      responses:
        "200":
          description: The body, or why there is none.
          content: {application/json: {schema: {$ref: "#/components/schemas/Content"}}}
        default: {$ref: "#/components/responses/Problem"}

  /iris/data/v1beta1/lens/instances/{instanceId}/turns/{turnId}/tools/{spanId}/result:
    get:
      tags: [lens]
      operationId: GetContextRetrieverResult
      summary: Classify a Context Retriever result
      description: Reads that span's own result. A span that is not a Context Retriever call of the turn is 404.
      parameters:
        - $ref: "#/components/parameters/instanceId"
        - $ref: "#/components/parameters/turnId"
        - {name: spanId, in: path, required: true, schema: {$ref: "#/components/schemas/SpanID"}}
      responses:
        "200":
          description: The result, block by block.
          content: {application/json: {schema: {$ref: "#/components/schemas/RetrieverResult"}}}
        default: {$ref: "#/components/responses/Problem"}

  /api/v1/instances/{instanceId}/search:
    get:
      tags: [explore]
      operationId: Search
      summary: Find turns
      description: |
        A turn must match every filter that is given. Text matches in the turn where it is new, not in later
        turns that resend it. A page has 50 turns unless `limit` says otherwise.
      parameters:
        - $ref: "#/components/parameters/instanceId"
        - $ref: "#/components/parameters/filters"
        - {name: sort, in: query, description: "newest, oldest, or greatest first by duration, tokens, cost, spans, calls, firstToken or score.NAME. A minus sign before those puts the least first.", schema: {type: string, default: newest}}
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/cursor"
      responses:
        "200":
          description: One page.
          content: {application/json: {schema: {$ref: "#/components/schemas/TurnList"}}}
        default: {$ref: "#/components/responses/Problem"}

  /api/v1/instances/{instanceId}/stats:
    get:
      tags: [explore]
      operationId: Stats
      summary: Add up turns
      parameters:
        - $ref: "#/components/parameters/instanceId"
        - $ref: "#/components/parameters/filters"
        - name: groupBy
          in: query
          description: |
            `attr.KEY`, or one of `agent`, `model`, `tool`, `user`, `source`, `session`, `outcome`, `finding`, `kind`, `environment`,
            `release`, `tag`, `prompt`, `experiment` and `problem`. Two with `*` between give a group for each pair.
          schema: {type: array, items: {type: string}}
        - {name: step, in: query, description: "Asks for a series, in steps such as 5m, 1d, 1w, 1mo or 1y.", schema: {type: string}}
        - {name: tz, in: query, description: "The zone in which steps begin, such as Europe/Oslo. Without it they are counted from 1970 in UTC.", schema: {type: string}}
        - {name: seriesBy, in: query, description: "One more grouping, whose largest groups each get a series.", schema: {type: string}}
        - {name: sort, in: query, description: "What groups are sorted by: cost, turns, failed, tokens, duration, spans, calls, or any measure of a chart, such as failureRate, latencyMs.p95 or score.NAME. A minus sign before it puts the least first.", schema: {type: string, default: cost}}
        - {name: minTurns, in: query, description: "Groups of fewer turns come last.", schema: {type: integer}}
        - {name: limit, in: query, description: "Keeps only the largest groups.", schema: {type: integer, minimum: 1, maximum: 200}}
        - name: figures
          in: query
          description: The only figures to add up, besides turns and outcomes. Without it, all but `sessionScores` and `calls`. Models and tools always have `calls`.
          schema: {type: array, items: {type: string, enum: [findings, latency, spans, tokens, cost, scores, calls, turns, sessionScores]}}
      responses:
        "200":
          description: The totals of the turns that match.
          content: {application/json: {schema: {$ref: "#/components/schemas/Stats"}}}
        default: {$ref: "#/components/responses/Problem"}

  /api/v1/instances/{instanceId}/labels:
    get:
      tags: [explore]
      operationId: ListLabels
      summary: List labels, or one label's values
      parameters:
        - $ref: "#/components/parameters/instanceId"
        - $ref: "#/components/parameters/filters"
        - {name: of, in: query, description: "Lists the values of this, which is named as in groupBy.", schema: {type: string}}
        - {name: contains, in: query, description: "Part of each name, in any letter case.", schema: {type: string}}
        - {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 200}}
      responses:
        "200":
          description: The commonest first.
          content: {application/json: {schema: {$ref: "#/components/schemas/LabelList"}}}
        default: {$ref: "#/components/responses/Problem"}

  /api/v1/instances/{instanceId}/prompts:
    get:
      tags: [prompts]
      operationId: ListPrompts
      summary: List the managed prompts
      parameters:
        - $ref: "#/components/parameters/instanceId"
      responses:
        "200":
          description: All of them, by name.
          content: {application/json: {schema: {type: object, required: [items], properties: {items: {type: array, items: {$ref: "#/components/schemas/ManagedPrompt"}}}}}}
        default: {$ref: "#/components/responses/Problem"}
    post:
      tags: [prompts]
      operationId: SavePrompt
      summary: Save a new version of a prompt
      parameters:
        - $ref: "#/components/parameters/instanceId"
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/PromptDraft"}}}
      responses:
        "200":
          description: The version.
          content: {application/json: {schema: {$ref: "#/components/schemas/ManagedPromptVersion"}}}
        default: {$ref: "#/components/responses/Problem"}

  /api/v1/instances/{instanceId}/prompts/{name}:
    get:
      tags: [prompts]
      operationId: GetPrompt
      summary: Fetch a version of a prompt
      description: With no version and no label it is `production`, or `latest` while no version has that.
      parameters:
        - $ref: "#/components/parameters/instanceId"
        - $ref: "#/components/parameters/name"
        - {name: version, in: query, schema: {type: integer, minimum: 1}}
        - {name: label, in: query, schema: {type: string}}
        - {name: resolve, in: query, description: Puts in the prompts that it includes., schema: {type: boolean, default: true}}
      responses:
        "200":
          description: The version.
          content: {application/json: {schema: {$ref: "#/components/schemas/ManagedPromptVersion"}}}
        default: {$ref: "#/components/responses/Problem"}
    delete:
      tags: [prompts]
      operationId: DeletePrompt
      summary: Delete one version of a prompt, or with no version and no label all
      parameters:
        - $ref: "#/components/parameters/instanceId"
        - $ref: "#/components/parameters/name"
        - {name: version, in: query, schema: {type: integer, minimum: 1}}
        - {name: label, in: query, schema: {type: string}}
      responses:
        "204":
          description: It is gone. Its number is not given again.
        default: {$ref: "#/components/responses/Problem"}

  /api/v1/instances/{instanceId}/prompts/{name}/versions:
    get:
      tags: [prompts]
      operationId: GetPromptHistory
      summary: List a prompt's versions, with the figures of their turns
      parameters:
        - $ref: "#/components/parameters/instanceId"
        - $ref: "#/components/parameters/name"
        - $ref: "#/components/parameters/filters"
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/cursor"
      responses:
        "200":
          description: The newest first.
          content: {application/json: {schema: {$ref: "#/components/schemas/PromptHistory"}}}
        default: {$ref: "#/components/responses/Problem"}

  /api/v1/instances/{instanceId}/prompts/{name}/diff:
    get:
      tags: [prompts]
      operationId: DiffPromptVersions
      summary: Compare two versions of a prompt
      parameters:
        - $ref: "#/components/parameters/instanceId"
        - $ref: "#/components/parameters/name"
        - {name: from, in: query, description: "A number or a label. The version before `to`, unless it is given.", schema: {type: string}}
        - {name: to, in: query, description: A number or a label., schema: {type: string, default: latest}}
      responses:
        "200":
          description: What changed.
          content: {application/json: {schema: {$ref: "#/components/schemas/PromptDiff"}}}
        default: {$ref: "#/components/responses/Problem"}

  /api/v1/instances/{instanceId}/prompts/{name}/turns:
    post:
      tags: [prompts]
      operationId: SaveSeenPrompt
      summary: Save a recorded call's instructions and settings as a version
      parameters:
        - $ref: "#/components/parameters/instanceId"
        - $ref: "#/components/parameters/name"
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/SeenPrompt"}}}
      responses:
        "200":
          description: The version.
          content: {application/json: {schema: {$ref: "#/components/schemas/ManagedPromptVersion"}}}
        default: {$ref: "#/components/responses/Problem"}

  /api/v1/instances/{instanceId}/prompts/{name}/keep:
    post:
      tags: [prompts]
      operationId: KeepPrompt
      summary: Say that a version from a turn holds nobody's data
      description: No erasure takes it afterwards, and it can be labelled, included and run in experiments.
      parameters:
        - $ref: "#/components/parameters/instanceId"
        - $ref: "#/components/parameters/name"
      requestBody:
        required: true
        content: {application/json: {schema: {type: object, required: [version], properties: {version: {type: integer, minimum: 1}}}}}
      responses:
        "200":
          description: The version.
          content: {application/json: {schema: {$ref: "#/components/schemas/ManagedPromptVersion"}}}
        default: {$ref: "#/components/responses/Problem"}

  /api/v1/instances/{instanceId}/prompts/{name}/tags:
    put:
      tags: [prompts]
      operationId: SetPromptTags
      summary: Replace a prompt's tags
      parameters:
        - $ref: "#/components/parameters/instanceId"
        - $ref: "#/components/parameters/name"
      requestBody:
        required: true
        content: {application/json: {schema: {type: object, properties: {tags: {type: array, items: {type: string}}}}}}
      responses:
        "204":
          description: They are set.
        default: {$ref: "#/components/responses/Problem"}

  /api/v1/instances/{instanceId}/prompts/{name}/labels/{label}:
    put:
      tags: [prompts]
      operationId: MovePromptLabel
      summary: Move a label to a version
      parameters:
        - $ref: "#/components/parameters/instanceId"
        - $ref: "#/components/parameters/name"
        - $ref: "#/components/parameters/label"
      requestBody:
        required: true
        content: {application/json: {schema: {type: object, required: [version], properties: {version: {type: integer, minimum: 1}}}}}
      responses:
        "200":
          description: The version.
          content: {application/json: {schema: {$ref: "#/components/schemas/ManagedPromptVersion"}}}
        default: {$ref: "#/components/responses/Problem"}
    delete:
      tags: [prompts]
      operationId: RemovePromptLabel
      summary: Remove a label
      parameters:
        - $ref: "#/components/parameters/instanceId"
        - $ref: "#/components/parameters/name"
        - $ref: "#/components/parameters/label"
      responses:
        "204":
          description: It is gone.
        default: {$ref: "#/components/responses/Problem"}

  /api/v1/instances/{instanceId}/prompts/{name}/labels/{label}/rollback:
    post:
      tags: [prompts]
      operationId: RollPromptLabelBack
      summary: Move a label to where it was before
      description: Doing so again goes further back.
      parameters:
        - $ref: "#/components/parameters/instanceId"
        - $ref: "#/components/parameters/name"
        - $ref: "#/components/parameters/label"
      responses:
        "200":
          description: The version that now has it.
          content: {application/json: {schema: {$ref: "#/components/schemas/ManagedPromptVersion"}}}
        default: {$ref: "#/components/responses/Problem"}

  /api/v1/instances/{instanceId}/playground:
    post:
      tags: [prompts]
      operationId: RunVariant
      summary: Make one model call through the router, streamed
      description: |
        Each `delta` event has the `index` of a part of the reply, its `type`, and more of its `text`. The last event is `result`, with
        `parts`, `turnId`, `costUsd`, `durationMs` and the tokens, or with an `error`.
      parameters:
        - $ref: "#/components/parameters/instanceId"
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/Variant"}}}
      responses:
        "200":
          description: Server-sent events.
          content: {text/event-stream: {schema: {type: string}}}
        default: {$ref: "#/components/responses/Problem"}

  /api/v1/instances/{instanceId}/views:
    get:
      tags: [saved]
      operationId: ListSavedViews
      summary: List the saved views
      parameters:
        - $ref: "#/components/parameters/instanceId"
      responses:
        "200":
          description: All of them, by name.
          content: {application/json: {schema: {type: object, required: [items], properties: {items: {type: array, items: {$ref: "#/components/schemas/SavedView"}}}}}}
        default: {$ref: "#/components/responses/Problem"}

  /api/v1/instances/{instanceId}/views/{name}:
    get:
      tags: [saved]
      operationId: GetSavedView
      summary: Read the present numbers of a saved view
      parameters:
        - $ref: "#/components/parameters/instanceId"
        - $ref: "#/components/parameters/name"
        - {name: range, in: query, description: "Replaces the saved times: a period such as 7d, a month such as 2026-03, today, yesterday or all.", schema: {type: string}}
        - {name: tz, in: query, description: The zone in which days begin., schema: {type: string}}
      responses:
        "200":
          description: The numbers.
          content: {application/json: {schema: {$ref: "#/components/schemas/DrawnView"}}}
        default: {$ref: "#/components/responses/Problem"}
    put:
      tags: [saved]
      operationId: SetSavedView
      summary: Create or replace a saved view
      parameters:
        - $ref: "#/components/parameters/instanceId"
        - $ref: "#/components/parameters/name"
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/SavedView"}}}
      responses:
        "200":
          description: It is saved.
          content: {application/json: {schema: {$ref: "#/components/schemas/SavedView"}}}
        default: {$ref: "#/components/responses/Problem"}
    delete:
      tags: [saved]
      operationId: DeleteSavedView
      summary: Delete a saved view
      parameters:
        - $ref: "#/components/parameters/instanceId"
        - $ref: "#/components/parameters/name"
      responses:
        "204":
          description: It is gone, also from its dashboards.
        default: {$ref: "#/components/responses/Problem"}

  /api/v1/instances/{instanceId}/dashboards:
    get:
      tags: [saved]
      operationId: ListDashboards
      summary: List the dashboards
      parameters:
        - $ref: "#/components/parameters/instanceId"
      responses:
        "200":
          description: All of them, by name.
          content: {application/json: {schema: {type: object, required: [items], properties: {items: {type: array, items: {$ref: "#/components/schemas/Dashboard"}}}}}}
        default: {$ref: "#/components/responses/Problem"}

  /api/v1/instances/{instanceId}/dashboards/{name}:
    get:
      tags: [saved]
      operationId: GetDashboard
      summary: Read the present numbers of a dashboard
      parameters:
        - $ref: "#/components/parameters/instanceId"
        - $ref: "#/components/parameters/name"
        - {name: range, in: query, description: "Replaces the saved times: a period such as 7d, a month such as 2026-03, today, yesterday or all.", schema: {type: string}}
        - {name: tz, in: query, description: The zone in which days begin., schema: {type: string}}
      responses:
        "200":
          description: The numbers.
          content: {application/json: {schema: {type: object, required: [name, views], properties: {name: {type: string}, views: {type: array, items: {$ref: "#/components/schemas/DrawnView"}}}}}}
        default: {$ref: "#/components/responses/Problem"}
    put:
      tags: [saved]
      operationId: SetDashboard
      summary: Create or replace a dashboard
      parameters:
        - $ref: "#/components/parameters/instanceId"
        - $ref: "#/components/parameters/name"
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/Dashboard"}}}
      responses:
        "200":
          description: It is saved.
          content: {application/json: {schema: {$ref: "#/components/schemas/Dashboard"}}}
        default: {$ref: "#/components/responses/Problem"}
    delete:
      tags: [saved]
      operationId: DeleteDashboard
      summary: Delete a dashboard
      parameters:
        - $ref: "#/components/parameters/instanceId"
        - $ref: "#/components/parameters/name"
      responses:
        "204":
          description: It is gone. Its views stay.
        default: {$ref: "#/components/responses/Problem"}

  /api/v1/instances/{instanceId}/explain:
    get:
      tags: [explore]
      operationId: Explain
      summary: Find what sets turns apart
      parameters:
        - $ref: "#/components/parameters/instanceId"
        - $ref: "#/components/parameters/filters"
        - {name: among, in: query, description: "The turns to compare, as a query string of filters. Without it, all of the same time.", schema: {type: string}}
      responses:
        "200":
          description: What is commoner in the turns that match than in the others, best first.
          content: {application/json: {schema: {$ref: "#/components/schemas/Explanation"}}}
        default: {$ref: "#/components/responses/Problem"}

  /api/v1/instances/{instanceId}/problems:
    get:
      tags: [explore]
      operationId: ListProblems
      summary: List recurring errors
      parameters:
        - $ref: "#/components/parameters/instanceId"
        - $ref: "#/components/parameters/filters"
        - {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 200}}
      responses:
        "200":
          description: Those of the most turns first.
          content: {application/json: {schema: {$ref: "#/components/schemas/ProblemList"}}}
        default: {$ref: "#/components/responses/Problem"}

  /api/v1/instances/{instanceId}/prompt-versions:
    get:
      tags: [explore]
      operationId: ListPromptVersions
      summary: List the versions of prompts
      parameters:
        - $ref: "#/components/parameters/instanceId"
        - $ref: "#/components/parameters/filters"
        - {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 200}}
      responses:
        "200":
          description: Those that the most turns used, the latest to begin first.
          content: {application/json: {schema: {$ref: "#/components/schemas/PromptVersionList"}}}
        default: {$ref: "#/components/responses/Problem"}

  /api/v1/instances/{instanceId}/metrics:
    get:
      tags: [explore]
      operationId: Metrics
      summary: Give figures to Prometheus
      parameters:
        - $ref: "#/components/parameters/instanceId"
        - $ref: "#/components/parameters/filters"
      responses:
        "200":
          description: Gauges over the range, which is 5m unless it is given.
          content: {text/plain: {schema: {type: string}}}
        default: {$ref: "#/components/responses/Problem"}

  /api/v1/instances/{instanceId}/unpriced:
    get:
      tags: [explore]
      operationId: ListUnpriced
      summary: List the models that have no price
      parameters:
        - $ref: "#/components/parameters/instanceId"
        - $ref: "#/components/parameters/filters"
      responses:
        "200":
          description: Up to 200, the most called first.
          content: {application/json: {schema: {$ref: "#/components/schemas/UnpricedList"}}}
        default: {$ref: "#/components/responses/Problem"}

  /api/v1/instances/{instanceId}/tail:
    get:
      tags: [explore]
      operationId: Tail
      summary: Watch turns arrive
      description: |
        Sends a turn that matches each time that it changes. A reader that falls behind misses turns, and holds
        nothing up.
      parameters:
        - $ref: "#/components/parameters/instanceId"
        - $ref: "#/components/parameters/filters"
      responses:
        "200":
          description: Server-sent events named `turn`, each with a TurnItem as its data.
          content:
            text/event-stream: {schema: {type: string}}
        default: {$ref: "#/components/responses/Problem"}

  /api/v1/instances/{instanceId}/export:
    get:
      tags: [explore]
      operationId: Export
      summary: Export turns
      description: |
        Streams every turn that matches, oldest first. `otlp` is a line for each OTLP export request, `chat` a
        line with each turn's last prompt and reply as OpenAI chat messages, and `csv` and `parquet` a row for each turn or call. A
        failure part of the way breaks the connection.
      parameters:
        - $ref: "#/components/parameters/instanceId"
        - $ref: "#/components/parameters/filters"
        - {name: format, in: query, schema: {type: string, enum: [otlp, protobuf, chat, csv, parquet], default: otlp}}
        - {name: of, in: query, schema: {type: string, enum: [turns, calls], default: turns}}
      responses:
        "200":
          description: The turns.
          content:
            application/jsonl: {schema: {type: string}}
            application/octet-stream: {schema: {type: string, format: binary}}
            text/csv: {schema: {type: string}}
            application/vnd.apache.parquet: {schema: {type: string, format: binary}}
        default: {$ref: "#/components/responses/Problem"}

  /api/v1/instances/{instanceId}/sessions:
    get:
      tags: [explore]
      operationId: FindSessions
      summary: List sessions
      description: |
        As ListSessions, but of all agents and all time unless they are given.
      parameters:
        - $ref: "#/components/parameters/instanceId"
        - {name: agentId, in: query, schema: {type: string}}
        - {name: range, in: query, schema: {$ref: "#/components/schemas/Range"}}
        - {name: sessionIdPrefix, in: query, schema: {type: string}}
        - {name: kind, in: query, description: "A session is PLAIN if none of its traces has a model, tool or agent.", schema: {type: array, items: {type: string, enum: [AGENT, PLAIN]}}}
        - {name: userId, in: query, description: In any letter case., schema: {type: string}}
        - {name: outcome, in: query, description: Any of these., schema: {type: array, items: {$ref: "#/components/schemas/OutcomeFacet"}}}
        - name: sort
          in: query
          description: |
            `newest`, or greatest first by what the groups of stats are sorted by, over all of a session's turns. `sessionScore.NAME`
            lists the sessions that have that score of their own. A minus sign before a measure puts the least first.
          schema: {type: string, default: newest}
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/cursor"
      responses:
        "200":
          description: One page.
          content: {application/json: {schema: {$ref: "#/components/schemas/SessionList"}}}
        default: {$ref: "#/components/responses/Problem"}

  /api/v1/instances/{instanceId}/sessions/{sessionId}:
    get:
      tags: [explore]
      operationId: GetConversation
      summary: Read a session as a chat
      description: |
        Each message appears once, in the turn where it is new. A page has 20 turns unless `limit` says
        otherwise.
      parameters:
        - $ref: "#/components/parameters/instanceId"
        - $ref: "#/components/parameters/sessionId"
        - {name: threadId, in: query, description: "Leaves out the other threads.", schema: {type: string}}
        - {name: turnId, in: query, description: "The turn that the first page starts at.", schema: {$ref: "#/components/schemas/TraceID"}}
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/cursor"
      responses:
        "200":
          description: One page, oldest first.
          content: {application/json: {schema: {$ref: "#/components/schemas/Conversation"}}}
        default: {$ref: "#/components/responses/Problem"}
    delete:
      tags: [manage]
      operationId: EraseSession
      summary: Erase a session
      description: |
        Needs the scope `full`. Once it has answered, no operation returns the session's turns, and spans that
        arrive for them are dropped. Erasing what is not there succeeds.
      parameters:
        - $ref: "#/components/parameters/instanceId"
        - $ref: "#/components/parameters/sessionId"
      responses:
        "200":
          description: What was erased.
          content: {application/json: {schema: {$ref: "#/components/schemas/Erased"}}}
        default: {$ref: "#/components/responses/Problem"}

  /api/v1/instances/{instanceId}/users/{userId}:
    delete:
      tags: [manage]
      operationId: EraseUser
      summary: Erase a user
      description: |
        As EraseSession, for the user's turns. In a session that names no other user, the turns that name none
        go too.
      parameters:
        - $ref: "#/components/parameters/instanceId"
        - {name: userId, in: path, required: true, description: In any letter case., schema: {$ref: "#/components/schemas/Name"}}
      responses:
        "200":
          description: What was erased.
          content: {application/json: {schema: {$ref: "#/components/schemas/Erased"}}}
        default: {$ref: "#/components/responses/Problem"}

  /api/v1/instances/{instanceId}/sessions/{sessionId}/erasure:
    get:
      tags: [manage]
      operationId: ReviewSessionErasure
      summary: Review the erasure of a session
      description: Needs the scope `full`, and changes nothing.
      parameters:
        - $ref: "#/components/parameters/instanceId"
        - $ref: "#/components/parameters/sessionId"
      responses:
        "200":
          description: What EraseSession would answer.
          content: {application/json: {schema: {$ref: "#/components/schemas/Erased"}}}
        default: {$ref: "#/components/responses/Problem"}

  /api/v1/instances/{instanceId}/users/{userId}/erasure:
    get:
      tags: [manage]
      operationId: ReviewUserErasure
      summary: Review the erasure of a user
      description: Needs the scope `full`, and changes nothing.
      parameters:
        - $ref: "#/components/parameters/instanceId"
        - {name: userId, in: path, required: true, description: In any letter case., schema: {$ref: "#/components/schemas/Name"}}
      responses:
        "200":
          description: What EraseUser would answer.
          content: {application/json: {schema: {$ref: "#/components/schemas/Erased"}}}
        default: {$ref: "#/components/responses/Problem"}

  /api/v1/instances/{instanceId}/turns/{turnId}:
    get:
      tags: [explore]
      operationId: GetOutline
      summary: Explain a turn
      parameters:
        - $ref: "#/components/parameters/instanceId"
        - $ref: "#/components/parameters/turnId"
      responses:
        "200":
          description: Its steps, cost, findings and feedback.
          content: {application/json: {schema: {$ref: "#/components/schemas/Outline"}}}
        default: {$ref: "#/components/responses/Problem"}

  /api/v1/instances/{instanceId}/turns/{turnId}/spans/{spanId}:
    get:
      tags: [explore]
      operationId: GetSpan
      summary: Read a span with its content
      parameters:
        - $ref: "#/components/parameters/instanceId"
        - $ref: "#/components/parameters/turnId"
        - {name: spanId, in: path, required: true, schema: {$ref: "#/components/schemas/SpanID"}}
      responses:
        "200":
          description: The span.
          content: {application/json: {schema: {$ref: "#/components/schemas/SpanDetail"}}}
        default: {$ref: "#/components/responses/Problem"}

  /api/v1/instances/{instanceId}/turns/{turnId}/diff:
    get:
      tags: [explore]
      operationId: Diff
      summary: Compare two prompts or two turns
      description: |
        Without `fromTurnId` or `fromSpanId`, it compares with the call or the turn that came before.
      parameters:
        - $ref: "#/components/parameters/instanceId"
        - $ref: "#/components/parameters/turnId"
        - {name: spanId, in: query, description: "A model call of this turn. Without it, whole turns are compared.", schema: {$ref: "#/components/schemas/SpanID"}}
        - {name: fromTurnId, in: query, schema: {$ref: "#/components/schemas/TraceID"}}
        - {name: fromSpanId, in: query, schema: {$ref: "#/components/schemas/SpanID"}}
      responses:
        "200":
          description: What changed, message by message.
          content: {application/json: {schema: {$ref: "#/components/schemas/Diff"}}}
        default: {$ref: "#/components/responses/Problem"}

  /api/v1/instances/{instanceId}/turns/{turnId}/otlp:
    get:
      tags: [explore]
      operationId: GetTurnOTLP
      summary: Read a turn as it was sent
      description: |
        JSON shows invalid UTF-8 as U+FFFD. `Accept: application/x-protobuf` gives the bytes.
      parameters:
        - $ref: "#/components/parameters/instanceId"
        - $ref: "#/components/parameters/turnId"
        - {name: signal, in: query, schema: {type: string, enum: [traces, logs], default: traces}}
      responses:
        "200":
          description: One OTLP export request.
          content:
            application/json: {schema: {type: object, additionalProperties: true}}
            application/x-protobuf: {schema: {type: string, format: binary}}
        default: {$ref: "#/components/responses/Problem"}

  /api/v1/instances/{instanceId}/turns/{turnId}/feedback:
    post:
      tags: [manage]
      operationId: AddFeedback
      summary: Give feedback on a turn
      description: |
        Needs the scope `ingest` or `full`. The turn need not have arrived. Of several under one name, the
        latest stands.
      parameters:
        - $ref: "#/components/parameters/instanceId"
        - $ref: "#/components/parameters/turnId"
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/Feedback"}}}
      responses:
        "200":
          description: The feedback, now stored.
          content: {application/json: {schema: {$ref: "#/components/schemas/Feedback"}}}
        default: {$ref: "#/components/responses/Problem"}

  /api/v1/instances/{instanceId}/sessions/{sessionId}/feedback:
    get:
      tags: [explore]
      operationId: GetSessionFeedback
      summary: List the feedback on a session as a whole
      description: Oldest first. Of several under one name, the last stands.
      parameters:
        - $ref: "#/components/parameters/instanceId"
        - $ref: "#/components/parameters/sessionId"
      responses:
        "200":
          description: All that was given.
          content:
            application/json:
              schema:
                type: object
                required: [items]
                properties:
                  items: {type: array, items: {$ref: "#/components/schemas/Evaluation"}}
        default: {$ref: "#/components/responses/Problem"}
    post:
      tags: [manage]
      operationId: AddSessionFeedback
      summary: Give feedback on a session as a whole
      description: Needs the scope `ingest` or `full`. The session need not have arrived.
      parameters:
        - $ref: "#/components/parameters/instanceId"
        - $ref: "#/components/parameters/sessionId"
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/Feedback"}}}
      responses:
        "200":
          description: The feedback, now stored.
          content: {application/json: {schema: {$ref: "#/components/schemas/Feedback"}}}
        default: {$ref: "#/components/responses/Problem"}

  /api/v1/instances/{instanceId}/import:
    post:
      tags: [manage]
      operationId: Import
      summary: Store an OTLP export request
      description: |
        Needs the scope `ingest` or `full`. This is how `lenscol import` sends; agents use the OTLP ports.
        When too many imports are under way, the reply is 503.
      parameters:
        - $ref: "#/components/parameters/instanceId"
        - {name: signal, in: query, schema: {type: string, enum: [traces, logs], default: traces}}
      requestBody:
        required: true
        content: {application/x-protobuf: {schema: {type: string, format: binary}}}
      responses:
        "200":
          description: The records that were not rejected are on disk.
          content: {application/json: {schema: {$ref: "#/components/schemas/Imported"}}}
        default: {$ref: "#/components/responses/Problem"}

  /api/v1/instances/{instanceId}/diagnostics:
    get:
      tags: [manage]
      operationId: GetDiagnostics
      summary: See what senders sent, and what it lacks
      description: |
        Covers what this process received since it started. The owner also sees senders whose key was refused.
      parameters:
        - $ref: "#/components/parameters/instanceId"
      responses:
        "200":
          description: A report for each recent sender.
          content: {application/json: {schema: {$ref: "#/components/schemas/Diagnostics"}}}
        default: {$ref: "#/components/responses/Problem"}

  /api/v1/instances/{instanceId}/usage:
    get:
      tags: [manage]
      operationId: GetUsage
      summary: Measure the instance
      parameters:
        - $ref: "#/components/parameters/instanceId"
      responses:
        "200":
          description: What it holds.
          content: {application/json: {schema: {$ref: "#/components/schemas/Usage"}}}
        default: {$ref: "#/components/responses/Problem"}

  /api/v1/instances/{instanceId}/retention:
    get:
      tags: [manage]
      operationId: GetRetention
      summary: Read the retention
      parameters:
        - $ref: "#/components/parameters/instanceId"
      responses:
        "200":
          description: The retention in force.
          content: {application/json: {schema: {$ref: "#/components/schemas/Retention"}}}
        default: {$ref: "#/components/responses/Problem"}
    put:
      tags: [manage]
      operationId: SetRetention
      summary: Replace the retention
      description: |
        Needs the scope `full`. `{}` keeps everything.
      parameters:
        - $ref: "#/components/parameters/instanceId"
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/Retention"}}}
      responses:
        "200":
          description: The retention now in force.
          content: {application/json: {schema: {$ref: "#/components/schemas/Retention"}}}
        default: {$ref: "#/components/responses/Problem"}

  /api/v1/instances/{instanceId}/retention/review:
    post:
      tags: [manage]
      operationId: ReviewRetention
      summary: Count what a retention would delete
      description: Needs the scope `full`, and changes nothing.
      parameters:
        - $ref: "#/components/parameters/instanceId"
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/Retention"}}}
      responses:
        "200":
          description: What SetRetention would delete at once.
          content: {application/json: {schema: {$ref: "#/components/schemas/Loss"}}}
        default: {$ref: "#/components/responses/Problem"}

  /api/v1/instances/{instanceId}/datasets:
    get:
      tags: [evals]
      operationId: ListDatasets
      summary: List the data sets
      parameters:
        - $ref: "#/components/parameters/instanceId"
      responses:
        "200":
          description: All of them, by name.
          content: {application/json: {schema: {type: object, required: [items], properties: {items: {type: array, items: {$ref: "#/components/schemas/Dataset"}}}}}}
        default: {$ref: "#/components/responses/Problem"}

  /api/v1/instances/{instanceId}/datasets/{name}:
    get:
      tags: [evals]
      operationId: GetDataset
      summary: Read a data set's items
      parameters:
        - $ref: "#/components/parameters/instanceId"
        - $ref: "#/components/parameters/name"
        - {name: version, in: query, description: "The latest unless it is given.", schema: {type: integer}}
        - {name: limit, in: query, description: "From 1 to 200.", schema: {type: integer}}
        - {name: cursor, in: query, description: "The last page's nextCursor.", schema: {type: string}}
      responses:
        "200":
          description: Items in the order that they were added.
          content: {application/json: {schema: {$ref: "#/components/schemas/DatasetPage"}}}
        default: {$ref: "#/components/responses/Problem"}
    post:
      tags: [evals]
      operationId: EditDataset
      summary: Add, change or remove items
      parameters:
        - $ref: "#/components/parameters/instanceId"
        - $ref: "#/components/parameters/name"
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/DatasetEdit"}}}
      responses:
        "200":
          description: What changed. The set is created if need be.
          content: {application/json: {schema: {$ref: "#/components/schemas/DatasetEdited"}}}
        default: {$ref: "#/components/responses/Problem"}
    delete:
      tags: [evals]
      operationId: DeleteDataset
      summary: Delete a data set that has no experiments
      parameters:
        - $ref: "#/components/parameters/instanceId"
        - $ref: "#/components/parameters/name"
      responses:
        "204":
          description: All its versions are gone.
        default: {$ref: "#/components/responses/Problem"}

  /api/v1/instances/{instanceId}/datasets/{name}/import:
    post:
      tags: [evals]
      operationId: ImportDataset
      summary: Add items from CSV or JSON Lines
      parameters:
        - $ref: "#/components/parameters/instanceId"
        - $ref: "#/components/parameters/name"
        - {name: input, in: query, description: "The column to ask, if it is not named input.", schema: {type: string}}
        - {name: expected, in: query, description: "The column to expect, if it is not named expected.", schema: {type: string}}
        - {name: replace, in: query, description: "Removes the items that the file lacks.", schema: {type: boolean}}
      requestBody:
        required: true
        content: {text/plain: {schema: {type: string}}}
      responses:
        "200":
          description: What changed. A file with any fault changes nothing.
          content: {application/json: {schema: {$ref: "#/components/schemas/DatasetEdited"}}}
        default: {$ref: "#/components/responses/Problem"}

  /api/v1/instances/{instanceId}/datasets/{name}/turns:
    post:
      tags: [evals]
      operationId: KeepTurns
      summary: Make items of a turn, a span or a search
      parameters:
        - $ref: "#/components/parameters/instanceId"
        - $ref: "#/components/parameters/name"
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/Keep"}}}
      responses:
        "200":
          description: What changed.
          content: {application/json: {schema: {$ref: "#/components/schemas/DatasetEdited"}}}
        default: {$ref: "#/components/responses/Problem"}

  /api/v1/instances/{instanceId}/evaluators:
    get:
      tags: [evals]
      operationId: ListEvaluators
      summary: List the evaluators
      parameters:
        - $ref: "#/components/parameters/instanceId"
      responses:
        "200":
          description: All of them, by name.
          content: {application/json: {schema: {type: object, required: [items], properties: {items: {type: array, items: {$ref: "#/components/schemas/Evaluator"}}}}}}
        default: {$ref: "#/components/responses/Problem"}

  /api/v1/instances/{instanceId}/evaluators/{name}:
    put:
      tags: [evals]
      operationId: SetEvaluator
      summary: Create or replace an evaluator
      parameters:
        - $ref: "#/components/parameters/instanceId"
        - $ref: "#/components/parameters/name"
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/EvaluatorSettings"}}}
      responses:
        "200":
          description: The evaluator. Its version rises if its check has changed.
          content: {application/json: {schema: {$ref: "#/components/schemas/Evaluator"}}}
        default: {$ref: "#/components/responses/Problem"}
    delete:
      tags: [evals]
      operationId: DeleteEvaluator
      summary: Delete an evaluator
      parameters:
        - $ref: "#/components/parameters/instanceId"
        - $ref: "#/components/parameters/name"
      responses:
        "204":
          description: It is gone. Its scores stay.
        default: {$ref: "#/components/responses/Problem"}

  /api/v1/instances/{instanceId}/evaluators/{name}/agreement:
    get:
      tags: [evals]
      operationId: GetAgreement
      summary: Measure an evaluator against people's labels
      parameters:
        - $ref: "#/components/parameters/instanceId"
        - $ref: "#/components/parameters/name"
      responses:
        "200":
          description: The figures of its present version.
          content: {application/json: {schema: {$ref: "#/components/schemas/Agreement"}}}
        default: {$ref: "#/components/responses/Problem"}

  /api/v1/instances/{instanceId}/evaluators/{name}/backfill:
    get:
      tags: [evals]
      operationId: ReviewBackfill
      summary: Say what scoring old turns would cost
      parameters:
        - $ref: "#/components/parameters/instanceId"
        - $ref: "#/components/parameters/name"
        - $ref: "#/components/parameters/filters"
      responses:
        "200":
          description: An estimate. No model is called.
          content: {application/json: {schema: {$ref: "#/components/schemas/Backfill"}}}
        default: {$ref: "#/components/responses/Problem"}
    post:
      tags: [evals]
      operationId: Backfill
      summary: Score old turns
      parameters:
        - $ref: "#/components/parameters/instanceId"
        - $ref: "#/components/parameters/name"
        - $ref: "#/components/parameters/filters"
      responses:
        "200":
          description: What was queued.
          content: {application/json: {schema: {$ref: "#/components/schemas/Backfill"}}}
        default: {$ref: "#/components/responses/Problem"}

  /api/v1/instances/{instanceId}/review:
    get:
      tags: [evals]
      operationId: GetReviewQueue
      summary: List the turns that a person has yet to score
      parameters:
        - $ref: "#/components/parameters/instanceId"
        - {name: score, in: query, required: true, description: "The score's name.", schema: {type: string}}
        - {name: reviewer, in: query, required: true, description: "The person's name.", schema: {type: string}}
        - {name: skip, in: query, description: "Leaves out the first so many.", schema: {type: integer}}
        - $ref: "#/components/parameters/filters"
      responses:
        "200":
          description: Up to 200, newest first. Score them as feedback, with the person as its author.
          content: {application/json: {schema: {type: object, required: [turnIds, more], properties: {turnIds: {type: array, items: {type: string}}, more: {type: boolean}}}}}
        default: {$ref: "#/components/responses/Problem"}

  /api/v1/instances/{instanceId}/experiments:
    get:
      tags: [evals]
      operationId: ListExperiments
      summary: List the experiments
      parameters:
        - $ref: "#/components/parameters/instanceId"
        - {name: dataset, in: query, description: "Only those on this data set.", schema: {type: string}}
      responses:
        "200":
          description: Newest first.
          content: {application/json: {schema: {type: object, required: [items], properties: {items: {type: array, items: {$ref: "#/components/schemas/Experiment"}}}}}}
        default: {$ref: "#/components/responses/Problem"}
    post:
      tags: [evals]
      operationId: BeginExperiment
      summary: Start an experiment, or resume the unfinished one of its name
      description: |
        The server runs one with a `model`. For one with an `agent`, ask for its pending tries and post the answers.
      parameters:
        - $ref: "#/components/parameters/instanceId"
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/ExperimentSpec"}}}
      responses:
        "200":
          description: The experiment, which is running.
          content: {application/json: {schema: {$ref: "#/components/schemas/Experiment"}}}
        default: {$ref: "#/components/responses/Problem"}

  /api/v1/instances/{instanceId}/experiments/{name}:
    get:
      tags: [evals]
      operationId: GetExperiment
      summary: Read an experiment's progress
      parameters:
        - $ref: "#/components/parameters/instanceId"
        - $ref: "#/components/parameters/name"
      responses:
        "200":
          description: The experiment.
          content: {application/json: {schema: {$ref: "#/components/schemas/Experiment"}}}
        default: {$ref: "#/components/responses/Problem"}
    delete:
      tags: [evals]
      operationId: DeleteExperiment
      summary: Delete an experiment
      parameters:
        - $ref: "#/components/parameters/instanceId"
        - $ref: "#/components/parameters/name"
      responses:
        "204":
          description: It is gone, with its turns.
        default: {$ref: "#/components/responses/Problem"}

  /api/v1/instances/{instanceId}/experiments/{name}/report:
    get:
      tags: [evals]
      operationId: GetReport
      summary: Say how a run went, and whether it passes the gate
      parameters:
        - $ref: "#/components/parameters/instanceId"
        - $ref: "#/components/parameters/name"
        - {name: baseline, in: query, description: "Another experiment on the same data set.", schema: {type: string}}
        - {name: min, in: query, description: "The least that a measure's mean may be, as in equals=0.9.", schema: {type: array, items: {type: string}}}
        - {name: max, in: query, description: "The most that it may be, as in cost=0.002.", schema: {type: array, items: {type: string}}}
        - {name: offset, in: query, description: "Leaves out the first items.", schema: {type: integer}}
        - {name: limit, in: query, description: "How many items to give, from 0 to 200.", schema: {type: integer}}
      responses:
        "200":
          description: The report.
          content: {application/json: {schema: {$ref: "#/components/schemas/Report"}}}
        default: {$ref: "#/components/responses/Problem"}

  /api/v1/instances/{instanceId}/experiments/{name}/pending:
    get:
      tags: [evals]
      operationId: ListPendingTries
      summary: List the tries that have no result
      parameters:
        - $ref: "#/components/parameters/instanceId"
        - $ref: "#/components/parameters/name"
      responses:
        "200":
          description: All of them.
          content: {application/json: {schema: {type: object, required: [items], properties: {items: {type: array, items: {$ref: "#/components/schemas/Try"}}}}}}
        default: {$ref: "#/components/responses/Problem"}

  /api/v1/instances/{instanceId}/experiments/{name}/answers:
    post:
      tags: [evals]
      operationId: RecordAnswers
      summary: Record an agent's answers
      description: |
        Takes up to 1,000. A try keeps its first answer.
      parameters:
        - $ref: "#/components/parameters/instanceId"
        - $ref: "#/components/parameters/name"
      requestBody:
        required: true
        content: {application/json: {schema: {type: object, required: [items], properties: {items: {type: array, items: {$ref: "#/components/schemas/Answer"}}}}}}
      responses:
        "200":
          description: The experiment. Stop once it is no longer running.
          content: {application/json: {schema: {$ref: "#/components/schemas/Experiment"}}}
        default: {$ref: "#/components/responses/Problem"}

  /api/v1/instances/{instanceId}/experiments/{name}/stop:
    post:
      tags: [evals]
      operationId: StopExperiment
      summary: Stop an experiment
      parameters:
        - $ref: "#/components/parameters/instanceId"
        - $ref: "#/components/parameters/name"
      responses:
        "200":
          description: The experiment. Its results stay, and it can be resumed.
          content: {application/json: {schema: {$ref: "#/components/schemas/Experiment"}}}
        default: {$ref: "#/components/responses/Problem"}

  /api/v1/instances/{instanceId}/demo/evals:
    post:
      tags: [evals]
      operationId: AddDemoEvals
      summary: Add the demo's scripted data sets, experiments and judge
      parameters:
        - $ref: "#/components/parameters/instanceId"
      responses:
        "204":
          description: They are there, under names that begin with demo-.
        default: {$ref: "#/components/responses/Problem"}

  /api/v1/key:
    get:
      tags: [manage]
      operationId: DescribeKey
      summary: Describe the request's key
      description: |
        Takes any key.
      responses:
        "200":
          description: Its instance and scope.
          content: {application/json: {schema: {$ref: "#/components/schemas/KeyHolder"}}}
        default: {$ref: "#/components/responses/Problem"}

  /api/v1/instances:
    get:
      tags: [owner]
      operationId: ListInstances
      summary: List instances
      responses:
        "200":
          description: The instances, `default` first.
          content: {application/json: {schema: {$ref: "#/components/schemas/InstanceList"}}}
        default: {$ref: "#/components/responses/Problem"}
    post:
      tags: [owner]
      operationId: CreateInstance
      summary: Create an instance
      description: |
        An id that is taken is 409.
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/NewInstance"}}}
      responses:
        "201":
          description: The new instance.
          content: {application/json: {schema: {$ref: "#/components/schemas/Instance"}}}
        default: {$ref: "#/components/responses/Problem"}

  /api/v1/instances/{instanceId}/keys:
    get:
      tags: [owner]
      operationId: ListKeys
      summary: List an instance's keys
      parameters:
        - $ref: "#/components/parameters/instanceId"
      responses:
        "200":
          description: The keys, oldest first.
          content: {application/json: {schema: {$ref: "#/components/schemas/KeyList"}}}
        default: {$ref: "#/components/responses/Problem"}
    post:
      tags: [owner]
      operationId: CreateKey
      summary: Create a key
      parameters:
        - $ref: "#/components/parameters/instanceId"
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/NewKey"}}}
      responses:
        "201":
          description: The key with its `secret`, which cannot be had again.
          content: {application/json: {schema: {$ref: "#/components/schemas/Key"}}}
        default: {$ref: "#/components/responses/Problem"}

  /api/v1/instances/{instanceId}/keys/{keyId}:
    delete:
      tags: [owner]
      operationId: RevokeKey
      summary: Revoke a key
      parameters:
        - $ref: "#/components/parameters/instanceId"
        - {name: keyId, in: path, required: true, schema: {$ref: "#/components/schemas/Name"}}
      responses:
        "204":
          description: The key no longer works.
        default: {$ref: "#/components/responses/Problem"}

  /api/v1/instances/{instanceId}/keys/{keyId}/allowance:
    put:
      tags: [owner]
      operationId: AllowKey
      summary: Replace a gateway key's budget and models
      parameters:
        - $ref: "#/components/parameters/instanceId"
        - {name: keyId, in: path, required: true, schema: {$ref: "#/components/schemas/Name"}}
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/Allowance"}}}
      responses:
        "200":
          description: The key. What it has spent stays.
          content: {application/json: {schema: {$ref: "#/components/schemas/Key"}}}
        default: {$ref: "#/components/responses/Problem"}

  /api/v1/prices:
    get:
      tags: [owner]
      operationId: GetPrices
      summary: List your own prices
      responses:
        "200":
          description: The prices in force.
          content: {application/json: {schema: {$ref: "#/components/schemas/Prices"}}}
        default: {$ref: "#/components/responses/Problem"}

  /api/v1/prices/models/{model}:
    put:
      tags: [owner]
      operationId: SetPrice
      summary: Set a model's price
      parameters:
        - {name: model, in: path, required: true, description: "A model, or provider/model.", schema: {$ref: "#/components/schemas/Name"}}
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/Price"}}}
      responses:
        "200":
          description: The prices in force.
          content: {application/json: {schema: {$ref: "#/components/schemas/Prices"}}}
        default: {$ref: "#/components/responses/Problem"}
    delete:
      tags: [owner]
      operationId: RemovePrice
      summary: Remove your price of a model
      parameters:
        - {name: model, in: path, required: true, description: "A model, or provider/model.", schema: {$ref: "#/components/schemas/Name"}}
      responses:
        "200":
          description: The prices in force.
          content: {application/json: {schema: {$ref: "#/components/schemas/Prices"}}}
        default: {$ref: "#/components/responses/Problem"}

  /api/v1/prices/catalogue:
    put:
      tags: [owner]
      operationId: UpdateCatalogue
      summary: Take in a newer price catalogue
      requestBody:
        required: true
        description: The data.json of pydantic's genai-prices.
        content: {application/json: {schema: {}}}
      responses:
        "200":
          description: The prices in force.
          content: {application/json: {schema: {$ref: "#/components/schemas/Prices"}}}
        default: {$ref: "#/components/responses/Problem"}
    delete:
      tags: [owner]
      operationId: ResetCatalogue
      summary: Go back to the built-in catalogue
      responses:
        "200":
          description: The prices in force.
          content: {application/json: {schema: {$ref: "#/components/schemas/Prices"}}}
        default: {$ref: "#/components/responses/Problem"}

  /api/v1/instances/{instanceId}/alerts:
    parameters:
      - $ref: "#/components/parameters/instanceId"
    get:
      tags: [alerts]
      operationId: ListAlerts
      summary: List the alerts and their states
      responses:
        "200":
          description: By name.
          content: {application/json: {schema: {$ref: "#/components/schemas/AlertList"}}}
        default: {$ref: "#/components/responses/Problem"}
    post:
      tags: [alerts]
      operationId: CreateAlert
      summary: Add an alert
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/AlertRule"}}}
      responses:
        "201":
          description: The alert.
          content: {application/json: {schema: {$ref: "#/components/schemas/Alert"}}}
        default: {$ref: "#/components/responses/Problem"}

  /api/v1/instances/{instanceId}/alerts/{alertName}:
    parameters:
      - $ref: "#/components/parameters/instanceId"
      - {name: alertName, in: path, required: true, schema: {$ref: "#/components/schemas/Name"}}
    get:
      tags: [alerts]
      operationId: GetAlert
      summary: Get an alert
      responses:
        "200":
          description: The alert.
          content: {application/json: {schema: {$ref: "#/components/schemas/Alert"}}}
        default: {$ref: "#/components/responses/Problem"}
    put:
      tags: [alerts]
      operationId: PutAlert
      summary: Add an alert, or replace its rule
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/AlertRule"}}}
      responses:
        "200":
          description: The alert.
          content: {application/json: {schema: {$ref: "#/components/schemas/Alert"}}}
        default: {$ref: "#/components/responses/Problem"}
    delete:
      tags: [alerts]
      operationId: DeleteAlert
      summary: Delete an alert
      responses:
        "204": {description: Done.}
        default: {$ref: "#/components/responses/Problem"}

  /api/v1/instances/{instanceId}/alerts/{alertName}/silence:
    parameters:
      - $ref: "#/components/parameters/instanceId"
      - {name: alertName, in: path, required: true, schema: {$ref: "#/components/schemas/Name"}}
    put:
      tags: [alerts]
      operationId: SilenceAlert
      summary: Hold back an alert's notices
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/Silence"}}}
      responses:
        "200":
          description: The alert.
          content: {application/json: {schema: {$ref: "#/components/schemas/Alert"}}}
        default: {$ref: "#/components/responses/Problem"}
    delete:
      tags: [alerts]
      operationId: EndSilence
      summary: End a silence
      responses:
        "200":
          description: The alert.
          content: {application/json: {schema: {$ref: "#/components/schemas/Alert"}}}
        default: {$ref: "#/components/responses/Problem"}

  /api/v1/instances/{instanceId}/alert-history:
    parameters:
      - $ref: "#/components/parameters/instanceId"
    get:
      tags: [alerts]
      operationId: GetAlertHistory
      summary: List when alerts fired and cleared
      parameters:
        - {name: alert, in: query, schema: {type: string}}
      responses:
        "200":
          description: The latest, newest first.
          content: {application/json: {schema: {$ref: "#/components/schemas/EpisodeList"}}}
        default: {$ref: "#/components/responses/Problem"}

  /api/v1/instances/{instanceId}/alert-backtest:
    parameters:
      - $ref: "#/components/parameters/instanceId"
    post:
      tags: [alerts]
      operationId: BacktestAlert
      summary: See when a rule would have fired
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/AlertRule"}}}
      responses:
        "200":
          description: Over the last two weeks. Nothing is stored.
          content: {application/json: {schema: {$ref: "#/components/schemas/Backtest"}}}
        default: {$ref: "#/components/responses/Problem"}

  /api/v1/instances/{instanceId}/destinations:
    parameters:
      - $ref: "#/components/parameters/instanceId"
    get:
      tags: [alerts]
      operationId: ListDestinations
      summary: List where notices go
      responses:
        "200":
          description: By name, without secrets.
          content: {application/json: {schema: {$ref: "#/components/schemas/DestinationList"}}}
        default: {$ref: "#/components/responses/Problem"}
    post:
      tags: [alerts]
      operationId: AddDestination
      summary: Add a destination
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/Destination"}}}
      responses:
        "201":
          description: The destination.
          content: {application/json: {schema: {$ref: "#/components/schemas/Destination"}}}
        default: {$ref: "#/components/responses/Problem"}

  /api/v1/instances/{instanceId}/destinations/{destinationName}:
    parameters:
      - $ref: "#/components/parameters/instanceId"
      - {name: destinationName, in: path, required: true, schema: {$ref: "#/components/schemas/Name"}}
    delete:
      tags: [alerts]
      operationId: RemoveDestination
      summary: Remove a destination
      responses:
        "204": {description: Done.}
        default: {$ref: "#/components/responses/Problem"}

  /api/v1/instances/{instanceId}/destinations/{destinationName}/test:
    parameters:
      - $ref: "#/components/parameters/instanceId"
      - {name: destinationName, in: path, required: true, schema: {$ref: "#/components/schemas/Name"}}
    post:
      tags: [alerts]
      operationId: TestDestination
      summary: Send a test notice
      responses:
        "200":
          description: It has an error if the notice did not arrive.
          content: {application/json: {schema: {$ref: "#/components/schemas/Destination"}}}
        default: {$ref: "#/components/responses/Problem"}

  /api/v1/instances/{instanceId}/people:
    parameters:
      - $ref: "#/components/parameters/instanceId"
    get:
      tags: [owner]
      operationId: ListPeople
      summary: List an instance's people
      responses:
        "200":
          description: By address.
          content: {application/json: {schema: {$ref: "#/components/schemas/MemberList"}}}
        default: {$ref: "#/components/responses/Problem"}

  /api/v1/instances/{instanceId}/people/{email}:
    parameters:
      - $ref: "#/components/parameters/instanceId"
      - {name: email, in: path, required: true, schema: {$ref: "#/components/schemas/Name"}}
    put:
      tags: [owner]
      operationId: SetRole
      summary: Add a person, or change their role
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/NewRole"}}}
      responses:
        "200":
          description: The person.
          content: {application/json: {schema: {$ref: "#/components/schemas/Member"}}}
        default: {$ref: "#/components/responses/Problem"}
    delete:
      tags: [owner]
      operationId: RemovePerson
      summary: End a person's sessions and keys
      responses:
        "204": {description: Done.}
        default: {$ref: "#/components/responses/Problem"}

  /api/v1/instances/{instanceId}/invitations:
    parameters:
      - $ref: "#/components/parameters/instanceId"
    post:
      tags: [owner]
      operationId: Invite
      summary: Give a person a role, and a link that signs them in once
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/NewInvitation"}}}
      responses:
        "201":
          description: The person, with the link.
          content: {application/json: {schema: {$ref: "#/components/schemas/Member"}}}
        default: {$ref: "#/components/responses/Problem"}

  /api/v1/instances/{instanceId}/audit:
    parameters:
      - $ref: "#/components/parameters/instanceId"
    get:
      tags: [owner]
      operationId: ListAudit
      summary: List who did what
      parameters:
        - {name: before, in: query, description: The last page's next., schema: {type: string}}
      responses:
        "200":
          description: Newest first.
          content: {application/json: {schema: {$ref: "#/components/schemas/AuditPage"}}}
        default: {$ref: "#/components/responses/Problem"}

  /api/v1/instances/{instanceId}/audit/export:
    parameters:
      - $ref: "#/components/parameters/instanceId"
    get:
      tags: [owner]
      operationId: ExportAudit
      summary: Export the whole audit log
      responses:
        "200":
          description: JSON Lines, newest first.
          content: {application/x-ndjson: {schema: {type: string, format: binary}}}
        default: {$ref: "#/components/responses/Problem"}

  /api/v1/storage:
    get:
      tags: [owner]
      operationId: GetStorage
      summary: Measure the store
      responses:
        "200":
          description: Its engine and size.
          content: {application/json: {schema: {$ref: "#/components/schemas/Storage"}}}
        default: {$ref: "#/components/responses/Problem"}

  /api/v1/compact:
    post:
      tags: [owner]
      operationId: Compact
      summary: Repack the store now
      description: |
        Answers when it has finished, however long that takes. Ingest and reads go on meanwhile.
      responses:
        "200":
          description: The store afterwards.
          content: {application/json: {schema: {$ref: "#/components/schemas/Storage"}}}
        default: {$ref: "#/components/responses/Problem"}

  /api/v1/reindex:
    post:
      tags: [owner]
      operationId: Reindex
      summary: Rebuild summaries and indexes from the spans
      description: |
        Answers when it has finished. Ingest goes on meanwhile, and turns can be read. Lists and stats answer 503
        and say how far the work has come.
      responses:
        "200":
          description: The store afterwards.
          content: {application/json: {schema: {$ref: "#/components/schemas/Storage"}}}
        default: {$ref: "#/components/responses/Problem"}

  /api/v1/backup:
    get:
      tags: [owner]
      operationId: Backup
      summary: Stream a backup
      description: |
        Holds every write that was acknowledged before the request. A failure part of the way breaks the
        connection.
      responses:
        "200":
          description: A file for `lenscol restore`.
          content:
            application/zstd: {schema: {type: string, format: binary}}
        default: {$ref: "#/components/responses/Problem"}

  /health/liveness:
    get:
      tags: [server]
      operationId: Liveness
      summary: Check that the process answers
      security: []
      responses:
        "200":
          description: It does.
          content: {application/json: {schema: {$ref: "#/components/schemas/Health"}}}
        default: {$ref: "#/components/responses/Problem"}

  /health/readiness:
    get:
      tags: [server]
      operationId: Readiness
      summary: Check that every port serves and the store answers
      security: []
      responses:
        "200":
          description: They do. Otherwise the reply is 503.
          content: {application/json: {schema: {$ref: "#/components/schemas/Health"}}}
        default: {$ref: "#/components/responses/Problem"}

  /openapi.json:
    get:
      tags: [server]
      operationId: GetOpenAPI
      summary: Read this document
      security: []
      responses:
        "200":
          description: The document.
          content:
            application/json: {schema: {type: object, additionalProperties: true}}
        default: {$ref: "#/components/responses/Problem"}

  /openapi.yaml:
    get:
      tags: [server]
      operationId: GetOpenAPIYAML
      summary: Read this document as YAML
      security: []
      responses:
        "200":
          description: The document.
          content:
            application/yaml: {schema: {type: object, additionalProperties: true}}
        default: {$ref: "#/components/responses/Problem"}

components:
  securitySchemes:
    bearer: {type: http, scheme: bearer}
    apiKey: {type: apiKey, in: header, name: X-Api-Key}

  parameters:
    name: {name: name, in: path, required: true, schema: {$ref: "#/components/schemas/Name"}}
    label: {name: label, in: path, required: true, schema: {type: string, pattern: "^[a-z0-9_.-]{1,64}$"}}
    instanceId: {name: instanceId, in: path, required: true, schema: {$ref: "#/components/schemas/Name"}}
    sessionId:
      name: sessionId
      in: path
      required: true
      description: Percent-encoded, a slash included.
      schema: {$ref: "#/components/schemas/Name"}
    turnId: {name: turnId, in: path, required: true, schema: {$ref: "#/components/schemas/TraceID"}}
    limit: {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 200}}
    cursor: {name: cursor, in: query, description: From a page with the same filters., schema: {$ref: "#/components/schemas/Cursor"}}
    filters:
      name: filters
      in: query
      description: The filters on turns. The document that a server gives at `/openapi.yaml` lists each in place of this.
      explode: true
      schema: {type: object, additionalProperties: true}

  responses:
    Problem:
      description: |
        400 for a bad request, 401 for a missing or wrong key, 403 for another instance's key or too
        small a scope, 404, 413 for too large a body, 500, or 503 with `Retry-After` while the store cannot answer.
      content: {application/json: {schema: {$ref: "#/components/schemas/Problem"}}}

  schemas:
    Dataset:
      type: object
      required: [name, id, version, items, createdAt, updatedAt]
      properties:
        name: {type: string}
        description: {type: string}
        metadata: {description: Any JSON.}
        id: {type: string}
        version: {type: integer}
        items: {type: integer}
        createdAt: {type: string, format: date-time}
        updatedAt: {type: string, format: date-time}
    DatasetItem:
      type: object
      required: [input]
      properties:
        id: {type: string, description: "Made from the input unless it is given."}
        input: {description: "Any JSON."}
        expected: {description: "Any JSON."}
        metadata: {description: "Any JSON."}
        source: {$ref: "#/components/schemas/ItemSource"}
    ItemSource:
      description: Erasing the turn, the session or the user erases the item.
      type: object
      properties:
        turnId: {type: string}
        spanId: {type: string}
        sessionId: {type: string}
        userId: {type: string}
        private: {type: boolean, description: "The turn was private, so the item goes only to private backends."}
    DatasetPage:
      type: object
      required: [dataset, version, items]
      properties:
        dataset: {$ref: "#/components/schemas/Dataset"}
        version: {type: integer}
        items: {type: array, items: {$ref: "#/components/schemas/DatasetItem"}}
        nextCursor: {type: string}
    DatasetEdit:
      type: object
      properties:
        metadata: {description: Any JSON.}
        description: {type: string}
        items: {type: array, items: {$ref: "#/components/schemas/DatasetItem"}, description: "Each is added, or replaces the one of its id."}
        remove: {type: array, items: {type: string}, description: "Ids."}
        replace: {type: boolean, description: "Removes every item that is not among items."}
    DatasetEdited:
      type: object
      required: [dataset, added, changed, removed]
      properties:
        dataset: {$ref: "#/components/schemas/Dataset"}
        added: {type: integer}
        changed: {type: integer}
        removed: {type: integer}
        skipped: {type: integer, description: "Turns that have no text to keep."}
    Keep:
      type: object
      properties:
        turnId: {type: string}
        spanId: {type: string}
        filter: {type: string, description: "In place of a turn: the query string of a search."}
        limit: {type: integer, description: "The most matches to keep, which is 1,000 unless it is given."}
        expected: {description: "What the one turn should have answered."}
        keepAnswers: {type: boolean, description: "Expects what each turn did answer."}
    PromptTemplate:
      type: object
      properties:
        type: {type: string, enum: [text, chat], description: The same for all of a prompt's versions.}
        text: {type: string, description: "With variables such as {{name}}."}
        messages:
          type: array
          items:
            type: object
            description: A role with its content, or else the name of a placeholder for a list of messages.
            properties: {role: {type: string}, content: {type: string}, placeholder: {type: string}}
        config: {nullable: true, description: "Any JSON. Experiments and the playground read the members of ModelSettings."}
    ModelSettings:
      type: object
      description: As in a request to Chat Completions.
      properties:
        model: {type: string}
        temperature: {type: number}
        max_tokens: {type: integer}
        reasoning_effort: {type: string}
        tools: {type: array, items: {type: object, additionalProperties: true}}
        response_format: {type: object, additionalProperties: true}
    PromptDraft:
      allOf:
        - $ref: "#/components/schemas/PromptTemplate"
        - type: object
          required: [name]
          properties:
            name: {type: string, maxLength: 255}
            labels: {type: array, items: {type: string}, description: They move to it.}
            tags: {type: array, items: {type: string}, description: "They replace the prompt's, if they are given."}
            commitMessage: {type: string}
            version: {type: integer, description: "Only for a copy from elsewhere. Copies may come in any order, and more than once."}
            author: {type: string, description: Only for a copy.}
            createdAt: {type: string, format: date-time, description: Only for a copy.}
    ManagedPrompt:
      type: object
      required: [name, type, tags, versions, labels, updatedAt]
      properties:
        name: {type: string}
        type: {type: string, enum: [text, chat]}
        tags: {type: array, items: {type: string}}
        versions: {type: array, items: {type: integer}}
        labels: {type: object, additionalProperties: {type: integer}, description: The version of each.}
        moves:
          type: array
          description: The latest moves of its labels, oldest first. The list of prompts leaves them out.
          items:
            type: object
            required: [label, at]
            properties:
              label: {type: string}
              from: {type: integer}
              to: {type: integer}
              by: {type: string}
              at: {type: string, format: date-time}
              back: {type: boolean, description: It rolled an earlier move back.}
              copied: {type: boolean, description: It came with a copy from elsewhere.}
        updatedAt: {type: string, format: date-time}
    PromptRef:
      type: object
      required: [name, version]
      properties: {name: {type: string}, version: {type: integer}}
    ManagedPromptVersion:
      allOf:
        - $ref: "#/components/schemas/PromptTemplate"
        - type: object
          required: [name, version, createdAt, updatedAt, labels, tags, variables]
          properties:
            name: {type: string}
            version: {type: integer}
            commitMessage: {type: string}
            author: {type: string}
            createdAt: {type: string, format: date-time}
            updatedAt: {type: string, format: date-time, description: When a label last came or went.}
            labels: {type: array, items: {type: string}}
            tags: {type: array, items: {type: string}}
            variables: {type: array, items: {type: string}}
            source: {$ref: "#/components/schemas/ItemSource"}
            seenAs: {type: string, description: The `prompt` label that turns with its instructions had before it was saved.}
            includes:
              type: array
              items:
                type: object
                required: [by, of]
                properties: {by: {$ref: "#/components/schemas/PromptRef"}, of: {$ref: "#/components/schemas/PromptRef"}}
    PromptHistory:
      type: object
      required: [prompt, items]
      properties:
        prompt: {$ref: "#/components/schemas/ManagedPrompt"}
        items:
          type: array
          items:
            allOf:
              - $ref: "#/components/schemas/ManagedPromptVersion"
              - type: object
                description: "`tried` is of the turns of experiments and the playground."
                properties: {live: {$ref: "#/components/schemas/Figures"}, tried: {$ref: "#/components/schemas/Figures"}}
        nextCursor: {type: string}
    PromptDiff:
      type: object
      required: [name, to, template]
      properties:
        name: {type: string}
        from: {type: integer, description: Absent if no version came before.}
        to: {type: integer}
        template: {$ref: "#/components/schemas/Words"}
        config: {$ref: "#/components/schemas/Words"}
    SeenPrompt:
      type: object
      required: [turnId]
      properties:
        turnId: {$ref: "#/components/schemas/TraceID"}
        spanId: {type: string, description: "The model call, which is otherwise the turn's first."}
        label: {type: string, description: "In place of spanId: the `prompt` label of the call."}
        commitMessage: {type: string}
        conversation: {type: boolean, description: "Saves every message, where otherwise a placeholder follows the instructions."}
        keep: {type: boolean, description: "Says that it holds nobody's data, so that it is not erased with the turn."}
    Variant:
      type: object
      required: [settings, messages]
      properties:
        turnId: {type: string, description: "The turn that its text is from, whose privacy and erasure then cover the run."}
        spanId: {type: string}
        prompt: {type: string, description: "The managed prompt that it began as. While the messages start as that does, the run counts for its version."}
        settings: {$ref: "#/components/schemas/ModelSettings"}
        messages:
          type: array
          items:
            type: object
            properties: {role: {type: string}, parts: {type: array, items: {$ref: "#/components/schemas/Part"}}, placeholder: {type: string}}
        variables: {type: object, additionalProperties: {type: string}, description: "A placeholder takes a question, or a JSON list of messages."}
    Check:
      type: object
      required: [kind]
      properties:
        name: {type: string, description: "That of its scores."}
        kind: {type: string, description: "equals, contains, pattern, schema, tools, expression, rubric, groundedness, completion or frustration. In an experiment, also evaluator."}
        value: {type: string, description: "The text, pattern, schema, tool calls, expression, rubric or evaluator's name."}
        model: {type: string, description: "The backend that judges."}
    EvaluatorSettings:
      allOf:
        - $ref: "#/components/schemas/Check"
        - type: object
          properties:
            filter: {type: string, description: "The query string of a search."}
            sessions: {type: boolean, description: "Scores whole sessions."}
            sample: {type: number, description: "The share to score, above 0 and at most 1."}
            settleSeconds: {type: integer, description: "15 for turns and 900 for sessions, unless it is given."}
            perDayUsd: {type: number, description: "A judge's budget, which is 1 unless it is given."}
            paused: {type: boolean}
    Evaluator:
      allOf:
        - $ref: "#/components/schemas/EvaluatorSettings"
        - type: object
          required: [version, since]
          properties:
            version: {type: integer}
            since: {type: string, format: date-time, description: "Turns that came before are old to it."}
            spentTodayUsd: {type: number}
            oldWaiting: {type: integer}
    Backfill:
      type: object
      required: [count, costUsd]
      properties:
        count: {type: integer}
        costUsd: {type: number}
    Estimate:
      description: A figure with its 95% interval.
      type: object
      required: [mean]
      properties:
        mean: {type: number}
        low: {type: number}
        high: {type: number}
    Verdicts:
      type: object
      required: [turns, peoplePassed, peopleFailed]
      properties:
        turns: {type: integer}
        peoplePassed: {type: integer}
        peopleFailed: {type: integer}
    Agreement:
      type: object
      required: [passed, failed, errors]
      properties:
        passed: {$ref: "#/components/schemas/Verdicts"}
        failed: {$ref: "#/components/schemas/Verdicts"}
        errors: {type: integer}
        passRate: {$ref: "#/components/schemas/Estimate"}
        correctedPassRate: {$ref: "#/components/schemas/Estimate"}
        agreement: {$ref: "#/components/schemas/Estimate"}
        kappa: {type: number}
    ExperimentSpec:
      type: object
      required: [dataset]
      properties:
        name: {type: string}
        dataset: {type: string}
        datasetVersion: {type: integer}
        model: {type: string}
        prompt: {type: string, description: "The user's message if it has variables such as {{input}}, and otherwise the system's."}
        promptVersion: {type: string, description: "In place of prompt: a managed one, as NAME, NAME@LABEL or NAME@VERSION. Its settings fill in what is not given."}
        temperature: {type: number}
        maxTokens: {type: integer}
        agent: {type: string, description: "In place of a model: a name for what you run."}
        checks: {type: array, items: {$ref: "#/components/schemas/Check"}}
        repeats: {type: integer}
        concurrency: {type: integer}
        budgetUsd: {type: number, description: "10 unless it is given."}
        bar:
          type: object
          description: What its report holds it to, unless that is given another baseline or other thresholds.
          properties:
            baseline: {type: string}
            thresholds:
              type: array
              items:
                type: object
                required: [measure, bound]
                properties:
                  measure: {type: string}
                  bound: {type: number}
                  most: {type: boolean, description: "Makes it an upper bound."}
        replace: {type: boolean, description: "Deletes the experiment of this name first."}
    Experiment:
      allOf:
        - $ref: "#/components/schemas/ExperimentSpec"
        - type: object
          required: [id, datasetId, state, createdAt, tries, done, errors, costUsd]
          properties:
            template: {$ref: "#/components/schemas/PromptTemplate"}
            baselineId: {type: string}
            id: {type: string}
            datasetId: {type: string}
            state: {type: string, enum: [running, finished, stopped]}
            reason: {type: string}
            resumed: {type: boolean}
            createdAt: {type: string, format: date-time}
            tries: {type: integer}
            done: {type: integer}
            errors: {type: integer}
            sums: {type: object, additionalProperties: {type: number}, description: "The sum of each check's scores."}
            scored: {type: object, additionalProperties: {type: integer}, description: "In a linked run, how many tries are in each sum."}
            costUsd: {type: number, description: "Without the judges."}
            linked: {type: object, additionalProperties: true, description: "The name, description, metadata and scores of a run that a Langfuse SDK made."}
    Try:
      type: object
      required: [item, repeat, traceparent]
      properties:
        item: {$ref: "#/components/schemas/DatasetItem"}
        repeat: {type: integer}
        traceparent: {type: string, description: "Makes your agent's spans part of the try's turn."}
    Answer:
      type: object
      required: [itemId, startedAt, endedAt]
      properties:
        itemId: {type: string}
        repeat: {type: integer}
        output: {type: string}
        error: {type: string}
        startedAt: {type: string, format: date-time}
        endedAt: {type: string, format: date-time}
    PairedChange:
      allOf:
        - $ref: "#/components/schemas/Estimate"
        - type: object
          required: [pairs, fell, rose, pFall, pRise]
          properties:
            pairs: {type: integer}
            fell: {type: integer}
            rose: {type: integer}
            pFall: {type: number}
            pRise: {type: number}
            detectable: {type: number, description: "The least drop in a rate that would be caught four times in five."}
    Measure:
      type: object
      required: [name, gates, rate, items, run]
      properties:
        name: {type: string, description: "A score, errors, cost or latency."}
        gates: {type: boolean}
        rate: {type: boolean}
        items: {type: integer}
        errors: {type: integer, description: "Tries without a verdict, which count as fails."}
        run: {$ref: "#/components/schemas/Estimate"}
        baseline: {$ref: "#/components/schemas/Estimate"}
        change: {$ref: "#/components/schemas/PairedChange"}
        verdict: {type: string, enum: [regressed, improved, higher, lower, same, tooFew]}
    ItemResult:
      type: object
      required: [values, turnId]
      properties:
        values: {type: object, additionalProperties: {type: number}}
        unscored: {type: array, items: {type: string}}
        turnId: {type: string}
        output: {type: string}
        error: {type: string}
    ReportItem:
      type: object
      required: [id, input, run]
      properties:
        id: {type: string}
        input: {type: string}
        expected: {type: string}
        verdict: {type: string, enum: [regressed, improved, same]}
        run: {$ref: "#/components/schemas/ItemResult"}
        baseline: {$ref: "#/components/schemas/ItemResult"}
    GateFinding:
      type: object
      required: [rule, outcome, detail]
      properties:
        rule: {type: string}
        outcome: {type: string, enum: [passed, failed, undecided]}
        detail: {type: string}
    Gate:
      type: object
      required: [passed, outcome, findings]
      properties:
        passed: {type: boolean}
        outcome: {type: string, enum: [passed, failed, undecided], description: "Undecided if no rule failed, but none judged the answers."}
        findings: {type: array, items: {$ref: "#/components/schemas/GateFinding"}}
    Report:
      type: object
      required: [experiment, measures, gate, items, itemCount, regressed, improved, unpaired]
      properties:
        experiment: {$ref: "#/components/schemas/Experiment"}
        baseline: {$ref: "#/components/schemas/Experiment"}
        measures: {type: array, items: {$ref: "#/components/schemas/Measure"}}
        gate: {$ref: "#/components/schemas/Gate"}
        items: {type: array, items: {$ref: "#/components/schemas/ReportItem"}, description: "Regressions first."}
        itemCount: {type: integer}
        regressed: {type: integer}
        improved: {type: integer}
        unpaired: {type: integer}

    Name: {type: string, minLength: 1, maxLength: 256}
    TraceID: {type: string, pattern: "^[0-9a-f]{32}$"}
    SpanID: {type: string, pattern: "^[0-9a-f]{16}$"}
    Hash: {type: string, pattern: "^[0-9a-f]{64}$", description: The SHA-256 of exactly the bytes that the API returns.}
    Range: {type: string, pattern: "^[1-9][0-9]*[mhdw]$", description: "A number of minutes, hours, days or weeks, such as `24h`."}
    Cursor: {type: string, minLength: 1, maxLength: 2048, pattern: "^[A-Za-z0-9_-]+$"}
    Count: {type: integer, minimum: 0}
    Millis: {type: integer, format: int64, minimum: 0}

    Problem:
      type: object
      required: [type, title, status]
      properties:
        type: {$ref: "#/components/schemas/ProblemType"}
        title: {type: string, description: The same for every problem of a type.}
        status: {type: integer}
        detail: {type: string, description: What went wrong this time.}
        errors: {type: array, items: {$ref: "#/components/schemas/FieldError"}, description: Each parameter or body member that is wrong.}
    ProblemType:
      type: string
      enum:
        - /errors/invalid-data
        - /errors/invalid-cursor
        - /errors/unknown-request-member
        - /errors/authentication-failed
        - /errors/insufficient-permissions
        - /errors/resource-not-found
        - /errors/method-not-allowed
        - /errors/resource-exists
        - /errors/unexpected-error
        - /errors/content-integrity-failed
        - /errors/service-unavailable
      x-enum-varnames: [InvalidData, InvalidCursor, UnknownMember, Authentication, Permissions, NotFound, Method, Exists, Unexpected, Integrity, Unavailable]
    FieldError:
      type: object
      description: Has either `parameter` or `pointer`.
      required: [detail]
      properties:
        parameter: {type: string, description: The name of a path or query parameter.}
        pointer: {type: string, description: A JSON Pointer into the request's body.}
        detail: {type: string, description: The rule that was broken. It never repeats the value.}

    AgentList:
      type: object
      required: [items]
      properties:
        items: {type: array, items: {$ref: "#/components/schemas/Agent"}}
    Agent:
      type: object
      required: [agentId]
      properties:
        agentId: {$ref: "#/components/schemas/Name"}

    SessionList:
      type: object
      required: [items, hasUserIds, effectiveRange, availableRanges]
      properties:
        items: {type: array, maxItems: 200, items: {$ref: "#/components/schemas/SessionListItem"}}
        hasUserIds: {type: boolean, description: "Whether any session of the instance names a user, whatever the filters."}
        nextCursor: {$ref: "#/components/schemas/Cursor"}
        effectiveRange: {$ref: "#/components/schemas/Range"}
        availableRanges: {type: array, items: {$ref: "#/components/schemas/Range"}, description: The ranges worth offering under the instance's retention.}
    SessionListItem:
      type: object
      required: [sessionId, agentIds, userIds, firstSeen, lastSeen, turnCount, outcomes, firstPromptPreview, lastResponsePreview]
      properties:
        sessionId: {$ref: "#/components/schemas/Name"}
        agentIds: {type: array, items: {$ref: "#/components/schemas/Name"}}
        userIds: {type: array, items: {$ref: "#/components/schemas/Name"}}
        firstSeen: {type: string, format: date-time}
        lastSeen: {type: string, format: date-time}
        turnCount: {$ref: "#/components/schemas/Count"}
        outcomes: {type: array, maxItems: 6, items: {$ref: "#/components/schemas/OutcomeFacet"}}
        value: {type: number, format: double, description: "In FindSessions, the session's value of the measure in `sort`, if that is known."}
        firstPromptPreview: {$ref: "#/components/schemas/Preview"}
        lastResponsePreview: {$ref: "#/components/schemas/Preview"}
    Preview:
      type: object
      required: [availability]
      properties:
        availability: {$ref: "#/components/schemas/Availability"}
        text: {type: string, maxLength: 512, description: Only when AVAILABLE.}
    Session:
      type: object
      required: [session, threads, turns, outcomeFacets]
      properties:
        session: {$ref: "#/components/schemas/SessionListItem"}
        threads: {type: array, items: {$ref: "#/components/schemas/Name"}}
        turns: {type: array, items: {$ref: "#/components/schemas/TurnSummary"}}
        outcomeFacets: {type: array, items: {$ref: "#/components/schemas/OutcomeFacetCount"}}
    OutcomeFacetCount:
      type: object
      required: [outcome, count]
      properties:
        outcome: {$ref: "#/components/schemas/OutcomeFacet"}
        count: {$ref: "#/components/schemas/Count"}
    OutcomeFacet:
      type: string
      description: A turn's outcome, or UNSET for a turn that has none.
      enum: [COMPLETED, FAILED, ABANDONED, REFUSED, TIMEOUT, UNSET]
    TurnOutcome: {type: string, enum: [COMPLETED, FAILED, ABANDONED, REFUSED, TIMEOUT]}
    TokenUsage:
      type: object
      description: Each model call counts once. Input includes cached tokens, and output includes reasoning.
      required: [input, output, total]
      properties:
        input: {type: integer, format: int64, minimum: 0}
        output: {type: integer, format: int64, minimum: 0}
        total: {type: integer, format: int64, minimum: 0}
    TurnSummary:
      type: object
      required: [traceId, agentId, threadId, startedAt, spanCount, tokens]
      properties:
        traceId: {$ref: "#/components/schemas/TraceID"}
        agentId: {$ref: "#/components/schemas/Name"}
        threadId: {$ref: "#/components/schemas/Name"}
        startedAt: {type: string, format: date-time}
        endedAt: {type: string, format: date-time}
        durationMs: {$ref: "#/components/schemas/Millis"}
        outcome: {$ref: "#/components/schemas/TurnOutcome"}
        feedback: {type: string}
        spanCount: {$ref: "#/components/schemas/Count"}
        tokens: {$ref: "#/components/schemas/TokenUsage"}

    Turn:
      type: object
      required: [traceId, sessionId, threadId, agentId, startedAt, tokens, spans, manifest, contextRetrieverToolSteps, linkedTraceIds]
      properties:
        traceId: {$ref: "#/components/schemas/TraceID"}
        sessionId: {$ref: "#/components/schemas/Name"}
        threadId: {$ref: "#/components/schemas/Name"}
        agentId: {$ref: "#/components/schemas/Name"}
        userId: {$ref: "#/components/schemas/Name"}
        startedAt: {type: string, format: date-time}
        endedAt: {type: string, format: date-time}
        durationMs: {$ref: "#/components/schemas/Millis"}
        outcome: {$ref: "#/components/schemas/TurnOutcome"}
        feedback: {type: string, description: The turn's feedback and scores on one line.}
        tokens: {$ref: "#/components/schemas/TokenUsage"}
        spans: {type: array, items: {$ref: "#/components/schemas/SpanNode"}, description: The top of the span tree.}
        manifest: {$ref: "#/components/schemas/Manifest"}
        contextRetrieverToolSteps: {type: array, items: {$ref: "#/components/schemas/RetrieverStep"}}
        resourceReads: {type: array, items: {$ref: "#/components/schemas/ResourceRead"}, description: In order of start.}
        playbookOperations: {type: array, items: {$ref: "#/components/schemas/PlaybookOperation"}, description: In order of start.}
        componentOperations: {type: array, items: {$ref: "#/components/schemas/ComponentOperation"}, description: In order of start.}
        linkedTraceIds: {type: array, items: {$ref: "#/components/schemas/TraceID"}, description: Other traces that the turn's spans link to.}
    SpanNode:
      type: object
      required: [spanId, name, kind, status, startedAt, content]
      properties:
        spanId: {$ref: "#/components/schemas/SpanID"}
        parentSpanId: {$ref: "#/components/schemas/SpanID"}
        name: {type: string, minLength: 1, maxLength: 512}
        kind: {$ref: "#/components/schemas/SpanKind"}
        status: {$ref: "#/components/schemas/SpanStatus"}
        startedAt: {type: string, format: date-time}
        endedAt: {type: string, format: date-time}
        durationMs: {$ref: "#/components/schemas/Millis"}
        component: {$ref: "#/components/schemas/Name"}
        tool: {$ref: "#/components/schemas/ToolSpan"}
        content: {type: array, items: {$ref: "#/components/schemas/ContentReference"}}
        children:
          type: array
          items: {$ref: "#/components/schemas/SpanNode"}
          description: In order of start. Past the depth limit, a span's descendants are all listed here; `parentSpanId` stays true.
    SpanKind: {type: string, enum: [INTERNAL, SERVER, CLIENT, PRODUCER, CONSUMER]}
    SpanStatus: {type: string, enum: [UNSET, OK, ERROR]}

    ContentReference:
      type: object
      required: [kind, availability]
      properties:
        kind: {$ref: "#/components/schemas/ContentKind"}
        availability: {$ref: "#/components/schemas/Availability"}
        hash: {$ref: "#/components/schemas/Hash"}
    ContentKind:
      type: string
      enum: [PROMPT, COMPLETION, TOOL_ARGUMENTS, TOOL_RESULT, RETRIEVAL_DOCUMENT, RECALLED_MEMORY, PLAYBOOK_ENTRY, PLAYBOOK_SNAPSHOT, MEMORY_SNAPSHOT, COMPONENT_INPUT]
    Availability:
      type: string
      description: |
        EXPIRED: retention removed it. MASKED: a masking rule changed it. NOT_CAPTURED: it was never
        sent or never kept. FETCH_FAILED: the store could not read it.
      enum: [AVAILABLE, EXPIRED, MASKED, NOT_CAPTURED, FETCH_FAILED]
    Content:
      type: object
      required: [hash, availability]
      properties:
        hash: {$ref: "#/components/schemas/Hash"}
        availability: {$ref: "#/components/schemas/Availability"}
        body: {type: string, format: byte, description: Only when AVAILABLE.}

    Manifest:
      type: object
      description: What the turn fetched, and how much of it reached a prompt.
      required: [entries]
      properties:
        entries: {type: array, items: {$ref: "#/components/schemas/ManifestEntry"}}
    ManifestEntry:
      type: object
      description: One retrieval.
      required: [source, state, candidates]
      properties:
        source: {$ref: "#/components/schemas/Name"}
        state: {$ref: "#/components/schemas/UsageState"}
        fetchedCount: {type: integer, minimum: 0, description: "All that the source returned, listed or not."}
        usedCount: {$ref: "#/components/schemas/Count"}
        threshold: {type: number, format: double, description: The lowest score that the request would accept.}
        componentSpanId: {$ref: "#/components/schemas/SpanID"}
        component: {$ref: "#/components/schemas/Component"}
        operation: {type: string}
        stage: {type: string}
        captureState: {type: string}
        errorType: {type: string}
        httpStatus: {type: integer}
        input: {$ref: "#/components/schemas/ContentReference"}
        playbook: {$ref: "#/components/schemas/PlaybookRetrieval"}
        agentMemory: {$ref: "#/components/schemas/MemoryRetrieval"}
        candidates: {type: array, items: {$ref: "#/components/schemas/Candidate"}, description: "By rank, as the source gave them."}
    UsageState:
      type: string
      description: |
        ENTERED_PROMPT: some candidate was used. FETCHED_NOT_USED: none was. INVOKED_EMPTY: there were
        none. NOT_INSTRUMENTED: what was captured cannot tell.
      enum: [ENTERED_PROMPT, FETCHED_NOT_USED, INVOKED_EMPTY, NOT_INSTRUMENTED]
    Candidate:
      type: object
      required: [id, scoreBand, content]
      properties:
        id: {$ref: "#/components/schemas/Name"}
        score: {type: number, format: double}
        scoreBand: {$ref: "#/components/schemas/ScoreBand"}
        type: {$ref: "#/components/schemas/Name"}
        createdAt: {type: string, format: date-time}
        used: {type: boolean, description: Absent when it cannot be told.}
        content: {$ref: "#/components/schemas/ContentReference"}
        playbook: {$ref: "#/components/schemas/PlaybookCandidate"}
        agentMemory: {$ref: "#/components/schemas/MemoryCandidate"}
    ScoreBand:
      type: string
      description: |
        HIGH from 0.75, MEDIUM from 0.5, LOW below. Without a score: NOT_AVAILABLE when an Iris
        component gave none, UNSCORED when the caller recorded none.
      enum: [HIGH, MEDIUM, LOW, UNSCORED, NOT_AVAILABLE]
    PlaybookRetrieval:
      type: object
      properties:
        playbookId: {type: string}
        truncated: {type: boolean}
        budgetTruncated: {type: boolean}
        requestedEntryId: {type: string}
        requestedVersion: {type: string}
    PlaybookCandidate:
      type: object
      properties:
        version: {type: string}
        selection: {type: string}
        contentDigest: {type: string}
        capture: {type: string}
        snapshot: {$ref: "#/components/schemas/ContentReference"}
        entryKey: {$ref: "#/components/schemas/ContentReference"}
    MemoryRetrieval:
      type: object
      properties:
        storeId: {type: string}
        limit: {$ref: "#/components/schemas/Count"}
        filterOp: {type: string}
        filterFields: {type: array, items: {type: string}}
        hasNextPage: {type: boolean}
        summary: {$ref: "#/components/schemas/MemorySummary"}
    MemorySummary:
      type: object
      required: [content]
      properties:
        content: {$ref: "#/components/schemas/ContentReference"}
        createdAt: {type: string, format: date-time}
        used: {type: boolean}
    MemoryCandidate:
      type: object
      properties:
        sessionId: {type: string}
        capture: {type: string, description: "Why the text is missing: the candidate's own reason, or else its span's."}
        snapshot: {$ref: "#/components/schemas/ContentReference"}

    Component: {type: string, enum: [AGENT_MEMORY, PLAYBOOK, CONTEXT_RETRIEVER, CONTEXT_GATEWAY]}
    CallOutcome: {type: string, enum: [OK, FAILED, CANCELLED, UNKNOWN]}
    ComponentOperation:
      type: object
      description: A call to a component that retrieves nothing, such as a write to memory.
      required: [spanId, component, operation, outcome, startedAt]
      properties:
        spanId: {$ref: "#/components/schemas/SpanID"}
        component: {$ref: "#/components/schemas/Component"}
        operation: {type: string}
        outcome: {$ref: "#/components/schemas/CallOutcome"}
        startedAt: {type: string, format: date-time}
        endedAt: {type: string, format: date-time}
        durationMs: {$ref: "#/components/schemas/Millis"}
        captureState: {type: string}
        errorType: {type: string}
        httpStatus: {type: integer}
        input: {$ref: "#/components/schemas/ContentReference"}
        agentMemory: {$ref: "#/components/schemas/MemoryOperation"}
    MemoryOperation:
      type: object
      description: The lists may be cut short, and the counts are not. An empty string in a list holds its place.
      properties:
        storeId: {type: string}
        sessionId: {type: string}
        eventId: {type: string}
        requestMemoryIds: {type: array, items: {type: string}}
        requestCount: {$ref: "#/components/schemas/Count"}
        resultIds: {type: array, items: {type: string}}
        resultCount: {$ref: "#/components/schemas/Count"}
        errorIds: {type: array, items: {type: string}}
        errorCount: {$ref: "#/components/schemas/Count"}
        hasNextPage: {type: boolean}
        writtenHashes: {type: array, items: {type: string}}
    ResourceRead:
      type: object
      required: [spanId, component, operation, outcome, startedAt]
      properties:
        spanId: {$ref: "#/components/schemas/SpanID"}
        component: {$ref: "#/components/schemas/Component"}
        operation: {type: string}
        outcome: {$ref: "#/components/schemas/CallOutcome"}
        startedAt: {type: string, format: date-time}
        endedAt: {type: string, format: date-time}
        durationMs: {$ref: "#/components/schemas/Millis"}
        errorType: {type: string}
        resourceUri: {type: string, description: What an MCP call read.}
        resourceId: {type: string, description: What an SDK call read.}
        contentType: {type: string}
        contentDigest: {type: string}
        contentLength: {type: string}
        playbook: {$ref: "#/components/schemas/PlaybookResourceRequest"}
    PlaybookResourceRequest:
      type: object
      properties:
        requestedEntryId: {type: string}
        requestedVersion: {type: string}
    PlaybookOperation:
      type: object
      description: A proposal read, made or published.
      required: [spanId, action, outcome, startedAt]
      properties:
        spanId: {$ref: "#/components/schemas/SpanID"}
        action: {type: string}
        outcome: {$ref: "#/components/schemas/CallOutcome"}
        startedAt: {type: string, format: date-time}
        endedAt: {type: string, format: date-time}
        durationMs: {$ref: "#/components/schemas/Millis"}
        errorType: {type: string}
        requestedProposalId: {type: string}
        requestedEvidenceId: {type: string}
        requestedEntryId: {type: string}
        requestedVersion: {type: string}
        expectedRevision: {type: string}
        proposalId: {type: string}
        proposalStatus: {type: string}
        proposalRevision: {type: string}
        evidenceId: {type: string}
        evidenceDisposition: {type: string}
        evidenceCount: {type: string}
        resultEntryId: {type: string}
        resultVersion: {type: string}
        publishedVersion: {type: string}

    ToolSpan:
      type: object
      description: A tool call to an Iris component.
      required: [name, component]
      properties:
        name: {type: string, minLength: 1}
        title: {type: string}
        component: {$ref: "#/components/schemas/Component"}
        outcome: {$ref: "#/components/schemas/ToolOutcome"}
        gateway: {$ref: "#/components/schemas/Gateway"}
    ToolOutcome:
      type: string
      description: The producer's word. OK says only that the call returned.
      enum: [OK, FAILED, CANCELLED]
    GatewayText: {type: string, minLength: 1, maxLength: 512, description: Left out when it is longer than 512 bytes.}
    GatewayCount: {type: integer, format: int64, minimum: 0, maximum: 9007199254740991}
    Gateway:
      type: object
      description: What a Context Gateway said of a call. Nothing here is verified.
      properties:
        upstreamId: {$ref: "#/components/schemas/GatewayText"}
        originalToolName: {$ref: "#/components/schemas/GatewayText"}
        catalogRevision: {$ref: "#/components/schemas/GatewayText"}
        upstreamServerName: {$ref: "#/components/schemas/GatewayText"}
        upstreamServerVersion: {$ref: "#/components/schemas/GatewayText"}
        upstreamComponent: {$ref: "#/components/schemas/GatewayText"}
        upstreamDurationMs: {$ref: "#/components/schemas/GatewayCount"}
        cacheStatus: {$ref: "#/components/schemas/GatewayText"}
        cacheAgeMs: {$ref: "#/components/schemas/GatewayCount"}
        failureReason: {$ref: "#/components/schemas/GatewayText"}
        failureStage: {$ref: "#/components/schemas/GatewayText"}
        failureCompletion: {$ref: "#/components/schemas/GatewayText"}
        failureUpstreamCode: {type: integer, format: int64, minimum: -9007199254740991, maximum: 9007199254740991}
        handleRef: {type: string, pattern: "^[0-9a-f]{16}$", description: "Correlates calls on one handle, and is not the handle's id."}
        handleShape: {$ref: "#/components/schemas/GatewayText"}
        handleCompleteness: {$ref: "#/components/schemas/GatewayText"}
        handleBytes: {$ref: "#/components/schemas/GatewayCount"}
        handleItems: {$ref: "#/components/schemas/GatewayCount"}
        searchResultCount: {$ref: "#/components/schemas/GatewayCount"}

    RetrieverStep:
      type: object
      description: The Context Retriever calls under one tool span of the agent's framework. They are in `spans` too.
      required: [spanId, operations]
      properties:
        spanId: {$ref: "#/components/schemas/SpanID"}
        toolName: {type: string}
        toolCallId: {type: string}
        description: {type: string}
        framework: {type: string}
        operations: {type: array, items: {$ref: "#/components/schemas/RetrieverCall"}}
    RetrieverCall:
      type: object
      required: [spanId, toolName, outcome, captureState, startedAt, content]
      properties:
        spanId: {$ref: "#/components/schemas/SpanID"}
        toolName: {type: string}
        outcome: {$ref: "#/components/schemas/CallOutcome"}
        captureState: {type: string}
        errorType: {type: string, description: The class of a failed call's error.}
        startedAt: {type: string, format: date-time}
        endedAt: {type: string, format: date-time}
        content: {type: array, items: {$ref: "#/components/schemas/ContentReference"}}
    RetrieverResult:
      type: object
      required: [spanId, outcome, captureState, availability, classification, blocks]
      properties:
        spanId: {$ref: "#/components/schemas/SpanID"}
        outcome: {$ref: "#/components/schemas/CallOutcome"}
        captureState: {type: string}
        availability: {$ref: "#/components/schemas/Availability"}
        classification: {$ref: "#/components/schemas/Classification"}
        blocks: {type: array, items: {$ref: "#/components/schemas/RetrieverBlock"}}
        rawResult: {$ref: "#/components/schemas/ContentReference"}
    Classification: {type: string, enum: [UNAVAILABLE, UNCLASSIFIED, RECORDS, AGGREGATE, TOOL_ERROR]}
    RetrieverBlock:
      type: object
      required: [position, classification, records]
      properties:
        position: {$ref: "#/components/schemas/Count"}
        classification: {$ref: "#/components/schemas/Classification"}
        queryType: {type: string}
        records: {type: array, items: {$ref: "#/components/schemas/RetrieverRecord"}}
        provenance: {$ref: "#/components/schemas/Provenance"}
    RetrieverRecord:
      type: object
      required: [blockPosition, resultPosition, snapshot]
      properties:
        blockPosition: {$ref: "#/components/schemas/Count"}
        resultPosition: {$ref: "#/components/schemas/Count"}
        snapshot: {description: The record as the tool returned it.}
        provenance: {$ref: "#/components/schemas/Provenance"}
    Provenance:
      type: object
      properties:
        source: {type: string}
        sourceVersion: {type: integer, format: int64, minimum: 0}
        retrievedAt: {type: string, format: date-time}
        usage: {description: Any JSON that the source attached.}
        hybridScore: {type: number, format: double}

    FindingName:
      type: string
      description: |
        REPEATED_TOOL: a tool was called again and again with the same arguments. CUT_OFF: a reply hit the
        token limit. UNRECOVERED_ERROR: nothing made up for an error. UNUSED_CONTEXT: what was fetched
        reached no prompt. LOST_CACHE: a prompt's prefix changed, and so missed the provider's cache.
      enum: [REPEATED_TOOL, CUT_OFF, UNRECOVERED_ERROR, UNUSED_CONTEXT, LOST_CACHE]
    Cost:
      type: object
      properties:
        costUsd: {type: number, description: "What producers reported, else tokens at today's prices. Absent if no call has a known cost."}
        modelCalls: {type: integer}
        unpricedCalls: {type: integer, description: "The calls that `costUsd` leaves out."}
    Tokens:
      type: object
      description: Input includes both cache counts, and output includes reasoning.
      required: [input, output, total]
      properties:
        input: {type: integer}
        output: {type: integer}
        total: {type: integer}
        cacheRead: {type: integer}
        cacheWrite: {type: integer}
        reasoning: {type: integer}
    Score:
      type: object
      required: [name]
      properties:
        name: {type: string}
        value: {type: number}
        label: {type: string}
    TurnList:
      type: object
      required: [items]
      properties:
        items: {type: array, items: {$ref: "#/components/schemas/TurnItem"}}
        nextCursor: {$ref: "#/components/schemas/Cursor"}
        note: {type: string, description: Names the attributes that were asked for and that no turn has.}
    TurnItem:
      description: A turn in a list. `spanId`, `kind` and `role` say where the text was found.
      allOf:
        - $ref: "#/components/schemas/TurnSummary"
        - $ref: "#/components/schemas/Cost"
        - type: object
          required: [sessionId]
          properties:
            sessionId: {$ref: "#/components/schemas/Name"}
            userId: {$ref: "#/components/schemas/Name"}
            models: {type: array, items: {type: string}}
            tools: {type: array, items: {type: string}}
            failedTools: {type: array, items: {type: string}}
            findings: {type: array, items: {$ref: "#/components/schemas/FindingName"}}
            scores: {type: array, items: {$ref: "#/components/schemas/Score"}}
            snippet: {type: string, description: "The text around the match. With no text to find, the start of the prompt."}
            spanId: {$ref: "#/components/schemas/SpanID"}
            kind:
              description: What the text was found in. ERROR is the reason for a failure.
              anyOf: [{$ref: "#/components/schemas/ContentKind"}, {type: string, enum: [ERROR]}]
            role: {type: string}

    Price:
      type: object
      description: In dollars for a million tokens, or for a call. A cache price that is left out is the input price.
      properties:
        inputPerMTok: {type: number}
        outputPerMTok: {type: number}
        cacheReadPerMTok: {type: number}
        cacheWritePerMTok: {type: number}
        cacheWrite1hPerMTok: {type: number}
        perCall: {type: number}
    Prices:
      type: object
      required: [catalogue, own]
      properties:
        catalogue:
          type: object
          required: [source, date, models]
          properties:
            source: {type: string}
            date: {type: string, format: date}
            models: {type: integer}
        own:
          type: array
          items:
            allOf:
              - $ref: "#/components/schemas/Price"
              - type: object
                required: [model]
                properties:
                  model: {type: string}
                  configured: {type: boolean, description: It comes from the config file.}
    LabelCount:
      type: object
      required: [name, turns]
      properties:
        name: {type: string}
        turns: {type: integer}
    LabelList:
      type: object
      required: [items]
      properties:
        items: {type: array, items: {$ref: "#/components/schemas/LabelCount"}}
        more: {type: integer, description: How many were left out.}
    Explanation:
      type: object
      required: [turns, others, items]
      properties:
        turns: {type: integer, description: Those that match.}
        others: {type: integer, description: Those that they were compared with.}
        note: {type: string, description: Why there are no items.}
        items:
          type: array
          items:
            type: object
            required: [where, turns, others, rate, otherRate]
            properties:
              where: {$ref: "#/components/schemas/Traits"}
              alike: {allOf: [{$ref: "#/components/schemas/Traits"}], description: Values that exactly the same turns have as one of those.}
              turns: {type: integer, description: The matching turns that have them.}
              others: {type: integer, description: The other turns that have them.}
              rate: {type: number, description: The share that match of the turns that have them.}
              otherRate: {type: number, description: The share that match of the turns that do not.}
    Traits:
      type: object
      description: Values by their names in groupBy. Several of one name, such as two tools, are an array.
      additionalProperties: {oneOf: [{type: string}, {type: array, items: {type: string}}]}
    Recurrence:
      allOf:
        - $ref: "#/components/schemas/Group"
        - type: object
          required: [firstSeen, lastSeen, agents, releases, examples]
          properties:
            firstSeen: {type: string, format: date-time}
            lastSeen: {type: string, format: date-time}
            agents: {type: array, items: {$ref: "#/components/schemas/LabelCount"}}
            releases: {type: array, items: {$ref: "#/components/schemas/LabelCount"}}
            examples: {type: array, items: {$ref: "#/components/schemas/TraceID"}, description: The latest turns.}
    ProblemList:
      type: object
      required: [items]
      properties:
        items: {type: array, items: {$ref: "#/components/schemas/Recurrence"}}
        more: {type: integer, description: How many were left out.}
    PromptVersionList:
      type: object
      required: [items]
      properties:
        more: {type: integer, description: How many were left out.}
        items:
          type: array
          items:
            allOf:
              - $ref: "#/components/schemas/Recurrence"
              - type: object
                properties:
                  previous: {type: string, description: The version that began before it.}
                  changes: {$ref: "#/components/schemas/Words"}
    UnpricedList:
      type: object
      required: [items]
      properties:
        items:
          type: array
          items:
            type: object
            required: [model, calls, tokens]
            properties:
              model: {type: string}
              provider: {type: string}
              calls: {type: integer}
              tokens: {type: integer}

    SavedView:
      type: object
      properties:
        name: {type: string}
        query: {type: string, description: "A query string of filters, and of measure, by, thenBy, shape, step, tz, sort and limit."}
    Dashboard:
      type: object
      properties:
        name: {type: string}
        views: {type: array, items: {type: string}, description: "The names of saved views, in order."}
    DrawnView:
      type: object
      required: [name, query]
      properties:
        name: {type: string}
        query: {type: string}
        chart: {$ref: "#/components/schemas/Chart"}
        fault: {type: string, description: "On a dashboard, why a view has no chart."}
    Chart:
      type: object
      required: [title, shape, measures, total]
      properties:
        title: {type: string}
        shape: {type: string, enum: [time, bars, table, list]}
        measures:
          type: array
          items:
            type: object
            required: [name, title, unit]
            properties: {name: {type: string}, title: {type: string}, unit: {type: string, enum: [count, number, share, ms, usd]}}
        by: {type: array, items: {type: string}}
        total: {$ref: "#/components/schemas/Datum"}
        steps:
          type: array
          items: {type: object, required: [from, to], properties: {from: {type: string, format: date-time}, to: {type: string, format: date-time}}}
        series: {type: array, items: {$ref: "#/components/schemas/Datum"}, description: "One for each step."}
        groups:
          type: array
          items:
            allOf:
              - $ref: "#/components/schemas/Datum"
              - type: object
                required: [names]
                properties:
                  names: {type: array, items: {type: string}}
                  series: {type: array, items: {$ref: "#/components/schemas/Datum"}}
        items: {type: array, items: {$ref: "#/components/schemas/TurnItem"}, description: The first turns of a list.}
        note: {type: string, description: "Which groups were kept, if not all, and the attributes that no turn has."}
        more: {type: integer, description: "How many groups were left out."}
    Datum:
      type: object
      required: [turns, values]
      properties:
        turns: {type: integer}
        values: {type: array, items: {type: number, nullable: true}, description: "One for each measure, or null where it is not known."}
        unpricedCalls: {type: integer}
    Stats:
      allOf:
        - $ref: "#/components/schemas/Figures"
        - type: object
          properties:
            groups: {type: object, additionalProperties: {type: array, items: {$ref: "#/components/schemas/Group"}}, description: "By grouping, the costliest first."}
            moreGroups: {type: object, additionalProperties: {type: integer}, description: "By grouping, how many groups were left out."}
            series: {type: array, items: {$ref: "#/components/schemas/Point"}, description: "A point for each step, the empty ones too."}
            note: {type: string, description: Names the attributes that were asked for and that no turn has.}
    Group:
      allOf:
        - $ref: "#/components/schemas/Figures"
        - type: object
          required: [name]
          properties:
            name: {type: string, description: Empty for the turns that have none.}
            names: {type: array, items: {type: string}, description: The two of a pair.}
            series: {type: array, items: {$ref: "#/components/schemas/Point"}}
    Point:
      allOf:
        - $ref: "#/components/schemas/Figures"
        - type: object
          required: [start]
          properties:
            start: {type: string, format: date-time}
    Figures:
      description: For a model, tool or source, those up to the scores describe the turns that used it, and the rest its own part.
      allOf:
        - $ref: "#/components/schemas/Cost"
        - type: object
          required: [turns]
          properties:
            turns: {type: integer}
            outcomes: {type: object, additionalProperties: {type: integer}}
            findings: {type: object, additionalProperties: {type: integer}}
            latencyMs: {$ref: "#/components/schemas/Latency"}
            scores: {type: object, additionalProperties: {$ref: "#/components/schemas/ScoreFigures"}}
            sessionScores: {type: object, additionalProperties: {$ref: "#/components/schemas/ScoreFigures"}, description: "Those of the turns' sessions, each session once."}
            callLatencyMs: {$ref: "#/components/schemas/Latency"}
            firstTokenMs: {$ref: "#/components/schemas/Latency"}
            failedCalls: {type: integer}
            spans: {type: integer}
            tokens: {$ref: "#/components/schemas/Tokens"}
            cacheHitShare: {type: number, description: The share of input tokens that came from the provider's cache.}
            tool: {$ref: "#/components/schemas/ToolFigures"}
            source: {$ref: "#/components/schemas/SourceFigures"}
    Latency:
      type: object
      description: Percentiles of durations, each within 2.2%.
      required: [p50, p90, p95, p99]
      properties:
        p50: {type: number}
        p90: {type: number}
        p95: {type: number}
        p99: {type: number}
    ScoreFigures:
      type: object
      description: The mean, the least and the greatest are of the scores that have a value.
      required: [count]
      properties:
        count: {type: integer}
        mean: {type: number}
        min: {type: number}
        max: {type: number}
        labels: {type: object, additionalProperties: {type: integer}}
    ToolFigures:
      type: object
      required: [calls, errors, meanMs]
      properties:
        calls: {type: integer}
        errors: {type: integer}
        meanMs: {type: number}
    SourceFigures:
      type: object
      required: [fetched, judged, used]
      properties:
        fetched: {type: integer}
        judged: {type: integer, description: The candidates whose use is known.}
        used: {type: integer}
        unusedShare: {type: number, description: Of those judged.}

    Conversation:
      description: Cost and tokens are the whole session's.
      allOf:
        - $ref: "#/components/schemas/Cost"
        - type: object
          required: [session, threads, tokens, offset, turnCount, turns]
          properties:
            session: {$ref: "#/components/schemas/SessionListItem"}
            threads: {type: array, items: {$ref: "#/components/schemas/Name"}}
            tokens: {$ref: "#/components/schemas/Tokens"}
            offset: {type: integer, description: How many turns come before this page.}
            turnCount: {type: integer}
            turns: {type: array, items: {$ref: "#/components/schemas/Exchange"}}
            previousCursor: {$ref: "#/components/schemas/Cursor"}
            nextCursor: {$ref: "#/components/schemas/Cursor"}
    Exchange:
      description: A turn with its new messages. `missing` says why some cannot be shown.
      allOf:
        - $ref: "#/components/schemas/TurnItem"
        - type: object
          required: [messages]
          properties:
            messages: {type: array, items: {$ref: "#/components/schemas/Said"}}
            missing: {$ref: "#/components/schemas/Availability"}
    Said:
      allOf:
        - $ref: "#/components/schemas/Message"
        - type: object
          required: [spanId]
          properties:
            spanId: {$ref: "#/components/schemas/SpanID"}
            aside:
              type: object
              description: Absent in the conversation with the person. The messages of one aside lie together.
              required: [kind, spanId]
              properties:
                kind: {type: string, enum: [agent, check, call, template]}
                name: {type: string}
                spanId: {$ref: "#/components/schemas/SpanID"}
            failed: {type: boolean, description: "Marks the result of a tool that failed or, with no parts, a step that did."}
            error: {type: string, description: The reason given for the failure.}
            given: {type: string, description: "A tool's result as the model got it, where that is not what the tool returned."}
            call: {$ref: "#/components/schemas/Part", description: "The call that a result answers, where an earlier turn made it."}
    Message:
      type: object
      required: [role, parts]
      properties:
        role: {type: string}
        name: {type: string}
        parts: {type: array, items: {$ref: "#/components/schemas/Part"}}
        finishReason: {type: string}
    Part:
      type: object
      required: [type]
      properties:
        type: {type: string, enum: [text, reasoning, tool_call, tool_call_response, media, other]}
        text: {type: string, description: "The text, a call's arguments, a tool's result, or the JSON of an unknown part."}
        id: {type: string}
        name: {type: string}
        modality: {type: string}
        mediaType: {type: string}
        url: {type: string, description: A data URL if the media came inline.}
    Diff:
      type: object
      description: "`from` is absent if nothing came before. A tool that changed is both removed and added."
      required: [to, runs]
      properties:
        from: {$ref: "#/components/schemas/CallID"}
        to: {$ref: "#/components/schemas/CallID"}
        runs: {type: array, items: {$ref: "#/components/schemas/Run"}}
        toolsRemoved: {type: array, items: {type: string}}
        toolsAdded: {type: array, items: {type: string}}
        toolEdits:
          type: array
          items:
            type: object
            required: [name, words]
            properties:
              name: {type: string}
              words: {$ref: "#/components/schemas/Words"}
        parameters:
          type: array
          description: The settings that differ. A call that did not have one has no value for it.
          items:
            type: object
            required: [name]
            properties:
              name: {type: string}
              from: {type: string}
              to: {type: string}
    Words:
      type: array
      description: Those that were not added join to the first text, and those that were not removed to the second.
      items:
        type: object
        required: [change, text]
        properties:
          change: {type: string, enum: [same, removed, added]}
          text: {type: string}
    CallID:
      type: object
      required: [turnId]
      properties:
        turnId: {$ref: "#/components/schemas/TraceID"}
        spanId: {$ref: "#/components/schemas/SpanID"}
    Run:
      type: object
      required: [change, count]
      properties:
        change: {type: string, enum: [same, removed, added]}
        count: {type: integer}
        messages: {type: array, items: {$ref: "#/components/schemas/Message"}}
        edits:
          type: array
          description: Pair some messages of an added run with those of the removed run before it, by their places in their runs.
          items:
            type: object
            required: [from, to, words]
            properties:
              from: {type: integer}
              to: {type: integer}
              words: {$ref: "#/components/schemas/Words"}

    Outline:
      type: object
      required: [turn, usage, promptPreview, responsePreview, steps, findings, evaluations]
      properties:
        labels: {type: object, additionalProperties: {type: array, items: {type: string}}, description: By their names in groupBy.}
        turn: {$ref: "#/components/schemas/TurnItem"}
        usage: {$ref: "#/components/schemas/Tokens"}
        promptPreview: {$ref: "#/components/schemas/Preview"}
        responsePreview: {$ref: "#/components/schemas/Preview"}
        steps: {type: array, items: {$ref: "#/components/schemas/Step"}, description: Each span is followed by those below it.}
        findings: {type: array, items: {$ref: "#/components/schemas/Finding"}}
        evaluations: {type: array, items: {$ref: "#/components/schemas/Evaluation"}}
    Step:
      description: "A span. Tokens and cost are its share of the turn's: none if another span reports the same call."
      allOf:
        - $ref: "#/components/schemas/Cost"
        - type: object
          required: [spanId, depth, name, operation, startedAt]
          properties:
            spanId: {$ref: "#/components/schemas/SpanID"}
            parentSpanId: {$ref: "#/components/schemas/SpanID"}
            depth: {type: integer}
            name: {type: string}
            operation: {type: string, enum: [agent, model, embedding, tool, retrieval, other]}
            startedAt: {type: string, format: date-time}
            durationMs: {type: number}
            failed: {type: boolean}
            error: {type: string}
            model: {type: string}
            provider: {type: string}
            subject: {type: string, description: "The tool that was called, or the source that was searched."}
            cutOff: {type: boolean}
            tokens: {$ref: "#/components/schemas/Tokens"}
    Finding:
      type: object
      required: [name, detail, spanIds]
      properties:
        name: {$ref: "#/components/schemas/FindingName"}
        detail: {type: string}
        spanIds: {type: array, items: {$ref: "#/components/schemas/SpanID"}}
        error: {type: string, description: The start of the reason for an unrecovered error.}
    Evaluation:
      allOf:
        - $ref: "#/components/schemas/Score"
        - type: object
          required: [at]
          properties:
            comment: {type: string}
            at: {type: string, format: date-time}
            spanId: {$ref: "#/components/schemas/SpanID"}
            author: {$ref: "#/components/schemas/Author"}
            keyId: {type: string, description: The key that posted it.}
    Author:
      description: Who gave a score. Feedback that names nobody has the kind `key`, and its key's id as the name.
      type: object
      required: [kind]
      properties:
        kind: {type: string, enum: [key, person, program, evaluator]}
        name: {type: string}
        version: {type: string}
    SpanDetail:
      allOf:
        - $ref: "#/components/schemas/Step"
        - type: object
          required: [attributes]
          properties:
            dialect: {type: string}
            scope: {type: string}
            prompt: {$ref: "#/components/schemas/Prompt"}
            completion: {$ref: "#/components/schemas/Messages"}
            input: {$ref: "#/components/schemas/Text"}
            result: {$ref: "#/components/schemas/Text"}
            documents: {type: array, items: {$ref: "#/components/schemas/Document"}}
            attributes: {type: array, items: {$ref: "#/components/schemas/Attribute"}}
            droppedAttributes: {type: integer, description: Left out by the sender's SDK.}
            resource: {type: array, items: {$ref: "#/components/schemas/Attribute"}}
            events: {type: array, items: {$ref: "#/components/schemas/Event"}}
            logs: {type: array, items: {$ref: "#/components/schemas/Event"}}
            links: {type: array, items: {$ref: "#/components/schemas/Link"}}
    Messages:
      type: object
      required: [availability, messages]
      properties:
        availability: {$ref: "#/components/schemas/Availability"}
        messages: {type: array, items: {$ref: "#/components/schemas/Message"}}
    Prompt:
      allOf:
        - $ref: "#/components/schemas/Messages"
        - type: object
          required: [repeated, composition]
          properties:
            previousTurnId: {$ref: "#/components/schemas/TraceID"}
            previousSpanId: {$ref: "#/components/schemas/SpanID"}
            repeated: {type: integer, description: How many of its first messages are the previous call's prompt and reply.}
            tools: {type: array, items: {$ref: "#/components/schemas/ToolDefinition"}}
            parameters:
              type: array
              items: {type: object, required: [name, value], properties: {name: {type: string}, value: {type: string}}}
            composition: {$ref: "#/components/schemas/Composition"}
    ToolDefinition:
      type: object
      required: [name]
      properties:
        name: {type: string}
        description: {type: string}
        parameters: {type: string}
        called: {type: boolean}
    Composition:
      type: object
      description: What fills a prompt, in bytes.
      required: [system, toolDefinitions, history, question, toolResults, retrieved]
      properties:
        system: {type: integer}
        toolDefinitions: {type: integer}
        history: {type: integer}
        question: {type: integer}
        toolResults: {type: integer}
        retrieved: {type: integer}
    Text:
      type: object
      required: [availability]
      properties:
        availability: {$ref: "#/components/schemas/Availability"}
        text: {type: string}
    Document:
      allOf:
        - $ref: "#/components/schemas/Text"
        - type: object
          required: [id]
          properties:
            id: {type: string}
            score: {type: number}
            used: {type: boolean}
    Attribute:
      type: object
      required: [key, value]
      properties:
        key: {type: string}
        value: {type: string}
        content: {type: boolean, description: "Marks a prompt, a completion, tool data or documents."}
    Event:
      type: object
      required: [name, at]
      properties:
        name: {type: string}
        at: {type: string, format: date-time}
        body: {type: string}
        attributes: {type: array, items: {$ref: "#/components/schemas/Attribute"}}
    Link:
      type: object
      required: [traceId, spanId]
      properties:
        traceId: {$ref: "#/components/schemas/TraceID"}
        spanId: {$ref: "#/components/schemas/SpanID"}
        attributes: {type: array, items: {$ref: "#/components/schemas/Attribute"}}

    Feedback:
      type: object
      properties:
        name: {type: string, description: "It is `feedback` unless given."}
        value: {description: "A number, a label, or a boolean, which counts as 1 or 0."}
        comment: {type: string}
        spanId: {$ref: "#/components/schemas/SpanID"}
        author: {$ref: "#/components/schemas/Author"}
    Imported:
      type: object
      required: [records, rejected]
      properties:
        records: {type: integer}
        rejected: {type: integer}
        reason: {type: string, description: Why the first was rejected.}
    Erased:
      type: object
      required: [erasedTurns]
      properties:
        erasedTurns: {type: integer}
        erasedItems: {type: integer, description: "Data set items that were made from the turns, also from those that have expired."}
        erasedPromptVersions: {type: integer, description: Those that were saved from the turns and not kept.}
        erasedPlaygroundRuns: {type: integer, description: Those that repeat the turns.}
        erasedViews: {type: integer, description: Saved views that filter by the id.}
        staying:
          type: array
          description: Sessions that the user shared with others, and how many of their turns may repeat what the user said.
          items:
            type: object
            required: [sessionId, turns]
            properties:
              sessionId: {type: string}
              turns: {type: integer}
    Loss:
      type: object
      required: [deletedTurns, expiredContents, heldTurns]
      properties:
        deletedTurns: {type: integer}
        expiredContents: {type: integer, description: Further turns that would lose their content.}
        heldTurns: {type: integer}
    Period:
      type: string
      description: A number and a unit, such as `30d`, `12 hours` or `1d 12h`. It is answered in whole minutes, hours or days.
    Retention:
      type: object
      description: Periods count from arrival. `content` removes bodies and keeps the turn. What is absent is not limited.
      properties:
        turns: {$ref: "#/components/schemas/Period"}
        content: {$ref: "#/components/schemas/Period"}
        maxBytes: {type: integer, description: "Past this, the oldest turns go first."}
    Usage:
      type: object
      required: [turns, records, wireBytes, storedBytes]
      properties:
        turns: {type: integer}
        records: {type: integer, description: Spans and log records.}
        wireBytes: {type: integer}
        storedBytes: {type: integer}
        oldestTurn: {type: string, format: date-time}
    Diagnostics:
      type: object
      required: [items]
      properties:
        items: {type: array, items: {$ref: "#/components/schemas/SenderReport"}}
    SenderReport:
      type: object
      required: [transport, userAgent, service, dialects, lastSeen, spans, logs, rejected, metricRequests, problems, mended]
      properties:
        transport: {type: string}
        userAgent: {type: string}
        service: {type: string}
        dialects: {type: array, items: {type: string}}
        lastSeen: {type: string, format: date-time}
        spans: {type: integer}
        logs: {type: integer}
        rejected: {type: integer}
        metricRequests: {type: integer, description: "Acknowledged, and not kept."}
        problems: {type: array, description: What its latest requests show., items: {$ref: "#/components/schemas/SenderProblem"}}
        mended: {type: array, description: What they no longer show., items: {$ref: "#/components/schemas/SenderProblem"}}
    SenderProblem:
      type: object
      required: [code, count, detail, fix, lastSeen]
      properties:
        code: {type: string}
        count: {type: integer}
        detail: {type: string, description: Describes the latest case.}
        lastSeen: {type: string, format: date-time}
        fix: {type: string}

    InstanceList:
      type: object
      required: [items]
      properties:
        items: {type: array, items: {$ref: "#/components/schemas/Instance"}}
    Instance:
      type: object
      required: [id]
      properties:
        id: {type: string}
        createdAt: {type: string, format: date-time}
    NewInstance:
      type: object
      required: [id]
      properties:
        id: {type: string, description: "Letters, digits, dots, hyphens and underscores, starting with a letter or digit."}
    Scope: {type: string, enum: [ingest, read, gateway, full]}
    KeyList:
      type: object
      required: [items]
      properties:
        items: {type: array, items: {$ref: "#/components/schemas/Key"}}
    Key:
      type: object
      required: [id, instance, name, scope, createdAt]
      properties:
        id: {type: string}
        instance: {type: string}
        name: {type: string}
        scope: {$ref: "#/components/schemas/Scope"}
        createdAt: {type: string, format: date-time}
        createdBy: {type: string}
        expiresAt: {type: string, format: date-time}
        lastUsedAt: {type: string, format: date-time, description: To within a minute.}
        secret: {type: string, description: Only in the reply that creates the key.}
        budget: {$ref: "#/components/schemas/KeyBudget"}
        models: {type: array, items: {type: string}}
        privateOnly: {type: boolean}
        replay: {type: boolean}
    AlertRule:
      type: object
      description: It has one of above, below, unusual, noData and newProblem.
      properties:
        name: {type: string}
        metric: {type: string, description: "Such as failedTurns, failureRate, costUsd, latencyMs.p95, score.NAME or budgetShare."}
        filter: {type: string, description: "A query string of the filters of stats, without times."}
        groupBy: {type: string}
        window: {type: string, description: "From 1m to 31d, or today."}
        tz: {type: string}
        above: {type: number}
        below: {type: number}
        unusual: {type: boolean}
        noData: {type: boolean}
        newProblem: {type: boolean}
        minTurns: {type: integer}
        notify: {type: array, items: {type: string}}
    Alert:
      type: object
      required: [name, state]
      properties:
        name: {type: string}
        metric: {type: string, description: "Such as failedTurns, failureRate, costUsd, latencyMs.p95, score.NAME or budgetShare."}
        filter: {type: string, description: "A query string of the filters of stats, without times."}
        groupBy: {type: string}
        window: {type: string, description: "From 1m to 31d, or today."}
        tz: {type: string}
        above: {type: number}
        below: {type: number}
        unusual: {type: boolean}
        noData: {type: boolean}
        newProblem: {type: boolean}
        minTurns: {type: integer}
        notify: {type: array, items: {type: string}}
        state: {type: string, enum: [ok, firing]}
        firing: {type: array, items: {$ref: "#/components/schemas/Episode"}}
        silencedUntil: {type: string, format: date-time}
        error: {type: string, description: Why the last check could not be made.}
    AlertList:
      type: object
      required: [items]
      properties:
        items: {type: array, items: {$ref: "#/components/schemas/Alert"}}
    Silence:
      type: object
      required: [for]
      properties:
        for: {type: string, description: "A period, such as 2h."}
    Episode:
      type: object
      required: [id, alert, firedAt, value, summary]
      properties:
        id: {type: string}
        alert: {type: string}
        group: {type: string}
        firedAt: {type: string, format: date-time}
        clearedAt: {type: string, format: date-time}
        value: {type: number}
        usual: {type: number}
        summary: {type: string}
        turns: {type: string, description: The path of the page that lists the turns.}
        told: {type: object, additionalProperties: {type: string, enum: [firing, cleared]}}
    EpisodeList:
      type: object
      required: [items]
      properties:
        items: {type: array, items: {$ref: "#/components/schemas/Episode"}}
    Backtest:
      type: object
      required: [from, to, fired, items]
      properties:
        from: {type: string, format: date-time}
        to: {type: string, format: date-time}
        fired: {type: integer}
        items: {type: array, items: {$ref: "#/components/schemas/Episode"}}
    Destination:
      type: object
      required: [name, kind, url]
      properties:
        name: {type: string}
        kind: {type: string, enum: [webhook, slack, email, alertmanager]}
        url: {type: string, description: Replies give only its scheme and host.}
        from: {type: string}
        to: {type: array, items: {type: string}}
        secret: {type: string, readOnly: true, description: Only in the reply that adds a webhook.}
        deliveredAt: {type: string, format: date-time, readOnly: true}
        error: {type: string, readOnly: true}
        failingSince: {type: string, format: date-time, readOnly: true}
    DestinationList:
      type: object
      required: [items]
      properties:
        items: {type: array, items: {$ref: "#/components/schemas/Destination"}}
    Role: {type: string, enum: [viewer, reviewer, developer, admin]}
    NewRole:
      type: object
      required: [role]
      properties:
        role: {$ref: "#/components/schemas/Role"}
    NewInvitation:
      type: object
      required: [email, role]
      properties:
        email: {type: string}
        role: {$ref: "#/components/schemas/Role"}
    Member:
      type: object
      required: [id, email, role, addedAt]
      properties:
        id: {type: string}
        email: {type: string}
        role: {$ref: "#/components/schemas/Role"}
        addedAt: {type: string, format: date-time}
        signedInAt: {type: string, format: date-time}
        link: {type: string, description: Only in the reply that invites.}
        expiresAt: {type: string, format: date-time, description: The link's.}
    MemberList:
      type: object
      required: [items]
      properties:
        items: {type: array, items: {$ref: "#/components/schemas/Member"}}
    AuditEvent:
      type: object
      required: [id, at, by, action, outcome]
      properties:
        id: {type: string}
        at: {type: string, format: date-time}
        by: {type: string, description: "A person's address, or a key's id."}
        action: {type: string}
        detail: {type: string}
        outcome: {type: string, enum: [begun, done, failed]}
    AuditPage:
      type: object
      required: [items]
      properties:
        items: {type: array, items: {$ref: "#/components/schemas/AuditEvent"}}
        next: {type: string}
    NewKey:
      type: object
      required: [scope]
      properties:
        expiresIn: {type: string, description: "A period, such as 90d."}
        name: {type: string}
        scope: {$ref: "#/components/schemas/Scope"}
        budget: {$ref: "#/components/schemas/KeyBudget"}
        models: {type: array, items: {type: string}}
        privateOnly: {type: boolean}
        replay: {type: boolean}
    Allowance:
      type: object
      description: What a key of the scope `gateway` may call, and how much.
      properties:
        budget: {$ref: "#/components/schemas/KeyBudget"}
        models: {type: array, items: {type: string}, description: "The backends that it may reach, by id or model. By default all."}
        privateOnly: {type: boolean, description: It reaches only private backends.}
        replay: {type: boolean, description: "It may replay, and so read, any session. By default only its own calls."}
    KeyBudget:
      type: object
      description: Days and months are those of UTC. A limit that is absent does not apply.
      properties:
        perDayUsd: {type: number, minimum: 0}
        perMonthUsd: {type: number, minimum: 0}
        requestsPerMinute: {type: integer, minimum: 1}
        tokensPerMinute: {type: integer, minimum: 1}
        each:
          type: object
          description: The same limits for each end user, under `user`, and for each value of a label, under its name.
          additionalProperties:
            type: object
            properties:
              perDayUsd: {type: number, minimum: 0}
              perMonthUsd: {type: number, minimum: 0}
              requestsPerMinute: {type: integer, minimum: 1}
              tokensPerMinute: {type: integer, minimum: 1}
    KeyHolder:
      type: object
      required: [id, instance, scope, owner]
      properties:
        id: {type: string}
        instance: {type: string}
        scope: {$ref: "#/components/schemas/Scope"}
        owner: {type: boolean}
    Storage:
      type: object
      required: [engine, diskBytes, lowDisk]
      properties:
        engine: {type: string}
        diskBytes: {type: integer}
        lowDisk: {type: boolean, description: "While it is true, new spans are refused."}
    Health:
      type: object
      required: [status]
      properties:
        status: {type: string, enum: [live, ready]}
