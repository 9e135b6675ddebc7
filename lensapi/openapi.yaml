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

components:
  securitySchemes:
    bearer: {type: http, scheme: bearer}
    apiKey: {type: apiKey, in: header, name: X-Api-Key}

  parameters:
    instanceId: {name: instanceId, in: path, required: true, schema: {$ref: "#/components/schemas/Name"}}
    sessionId:
      name: sessionId
      in: path
      required: true
      description: Percent-encoded, a slash included.
      schema: {$ref: "#/components/schemas/Name"}
    turnId: {name: turnId, in: path, required: true, schema: {$ref: "#/components/schemas/TraceID"}}

  responses:
    Problem:
      description: |
        400 for a bad request, 401 for a missing or wrong key, 403 for another instance's key or too
        small a scope, 404, 500, or 503 with `Retry-After` while the store cannot answer.
      content: {application/json: {schema: {$ref: "#/components/schemas/Problem"}}}

  schemas:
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
