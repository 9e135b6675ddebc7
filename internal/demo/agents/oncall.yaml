name: on-call
service: ops-bot
provider: anthropic
models: [claude-haiku-4-5, claude-sonnet-4-6]
users: 5
system: |
  You make the first assessment of an alert for the engineer on call.

  Read the runbook, check the metrics and the latest deploys, and then say what is wrong, how sure you are,
  and what to do next. Change nothing yourself. Keep observations apart from guesses.
tools:
  query_metrics: {description: Evaluate a PromQL expression now., parameters: [expression], takes: 250ms}
  list_deploys: {description: List a service's deploys of the last day., parameters: [service], takes: 400ms}
  search_logs: {description: Group a service's recent log lines by message., parameters: [service, level], takes: 1200ms}
documents:
  high-latency: When latency rises, first compare it with the time of the last deploy, then look at the wait for database connections. Roll back before you debug.
  disk-full: When a disk passes 90%, look for logs that were not rotated before you enlarge the volume.
  certificates: Certificates renew 30 days before they expire. An alert means that the renewal job has failed twice.
  expired-token: In March the mail relay refused all messages for an hour, because its token had expired.
sessions:
  - name: latency-alert
    copies: 14
    vary:
      service: [checkout, search, accounts]
    turns:
      - user: "Alert {number}: p95 latency of {service} has been above 2 s for 10 minutes."
        steps:
          - search: {source: runbooks, query: "{service} high latency", used: [high-latency], unused: [disk-full, certificates]}
          - search: {source: past-incidents, query: "{service} slow", unused: [expired-token]}
          - call: list_deploys
            with: '{"service":"{service}"}'
            result: '[{"version":"r{number}","minutes_ago":14,"change":"lower the connection pool from 50 to 5"}]'
          - call: query_metrics
            with: '{"expression":"max(db_pool_wait_seconds{service=\"{service}\"})"}'
            result: '{"value":1.84}'
          - delegate: log-reader
            system: You read logs for another agent. Report counts and one example, in two sentences at most.
            task: Which errors has {service} logged in the last 15 minutes?
            steps:
              - model: claude-3-5-haiku
                call: search_logs
                with: '{"service":"{service}","level":"error"}'
                result: '{"matches":312,"groups":[{"count":309,"message":"timed out waiting for a connection"},{"count":3,"message":"client closed the request"}]}'
              - model: claude-3-5-haiku
                say: 309 of 312 errors are "timed out waiting for a connection". The other three are clients that gave up.
          - say: |
              **Cause, very likely:** deploy `r{number}` cut the connection pool of {service} from 50 to 5.

              - It went out 14 minutes ago, four minutes before latency rose.
              - Requests wait up to 1.84 s for a connection, which is nearly all of the delay.

              Roll it back:

              ```sh
              kubectl rollout undo deployment/{service}
              ```
        feedback: [{name: helpful, value: 1}]

  # A clock at the top of the system prompt changes its prefix with every call.
  - name: clock-in-prompt
    copies: 6
    turns:
      - user: Is the disk on the log host still filling?
        steps:
          - system: "The time is 09:41:07."
            call: query_metrics
            with: '{"expression":"disk_used_ratio{host=\"logs-1\"}"}'
            result: '{"value":0.91}'
          - system: "The time is 09:41:09."
            call: query_metrics
            with: '{"expression":"deriv(disk_used_ratio{host=\"logs-1\"}[1h]) * 3600"}'
            result: '{"value":0.015}'
          - system: "The time is 09:41:12."
            say: Yes. It is at **91%** and gains 1.5 points an hour, so it will be full in about six hours.

  - name: false-alarm
    copies: 3
    turns:
      - user: Why did the certificate alert fire?
        steps:
          - search: {source: runbooks, query: certificate expiry alert, used: [certificates]}
          - search: {source: past-incidents, query: "{service} slow", unused: [expired-token]}
          - error: "Cancelled: the user closed the chat"
        outcome: abandoned
