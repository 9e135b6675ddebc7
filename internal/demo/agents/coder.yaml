name: coder
service: coding-agent
provider: anthropic
models: [claude-opus-4-8, claude-sonnet-4-6]
users: 6
system: |
  You are a coding agent in a Go repository.

  Read before you edit. Make the smallest change that does the job, in the style of the code around it.
  Run the tests after each group of edits, and never weaken a test to make it pass.
  When you are done, say what changed and what you checked.
tools:
  grep: {description: Search the repository for a regular expression., parameters: [pattern], takes: 60ms}
  read_file: {description: Return the text of a file., parameters: [path], takes: 8ms}
  edit_file: {description: Replace one exact piece of a file., parameters: [path, old, new], takes: 15ms}
  run: {description: Run a shell command and return its output., parameters: [command], takes: 6s}
sessions:
  - name: refactor
    copies: 5
    turns:
      - user: Queries keep running after a client hangs up. Pass the request's context through every store.
        steps:
          - say: I'll find the queries that take no context.
            call: grep
            with: '{"pattern":"db\\.QueryRow\\("}'
            result: |
              store/account.go:21
              store/address.go:21
              store/basket.go:21
              store/coupon.go:21
              store/invoice.go:21
              store/order.go:21
              store/parcel.go:21
              store/payment.go:21
              store/product.go:21
              store/refund.go:21
              store/review.go:21
              store/ticket.go:21
          - each: [account, address, basket, coupon, invoice, order, parcel, payment, product, refund, review, ticket]
            steps:
              - call: read_file
                with: '{"path":"store/{item}.go"}'
                result: |
                  package store

                  import (
                      "context"
                      "database/sql"
                      "errors"
                      "fmt"
                  )

                  // {item}Store reads and writes the {item} table.
                  type {item}Store struct {
                      db *sql.DB
                  }

                  const select_{item} = `SELECT id, version, data, updated_at FROM "{item}" WHERE id = $1`

                  // Get returns one {item}, or ErrNotFound.
                  func (s {item}Store) Get(ctx context.Context, id int64) (Row, error) {
                      var row Row

                      err := s.db.QueryRow(select_{item}, id).Scan(&row.ID, &row.Version, &row.Data, &row.UpdatedAt)
                      if errors.Is(err, sql.ErrNoRows) {
                          return Row{}, ErrNotFound
                      }
                      if err != nil {
                          return Row{}, fmt.Errorf("get {item} %d: %w", id, err)
                      }
                      return row, nil
                  }
              - call: edit_file
                with: '{"path":"store/{item}.go","old":"s.db.QueryRow(select_{item}, id)","new":"s.db.QueryRowContext(ctx, select_{item}, id)"}'
                result: Edited store/{item}.go, 1 line changed.
          - say: All twelve are done. Now the tests.
            call: run
            with: '{"command":"go test ./..."}'
            error: "ExitError: exit status 1"
            result: |
              ok    shop/store  1.204s
              --- FAIL: TestReceiptIsSentAfterCheckout (0.02s)
                  checkout_test.go:58: send receipt: get invoice 7: context canceled
              FAIL  shop/api    0.611s
          - say: The receipt is sent after the reply, when the request's context has already ended.
            call: grep
            with: '{"pattern":"go .*sendReceipt"}'
            result: "api/checkout.go:74:  go h.sendReceipt(r.Context(), order.ID)"
          - call: edit_file
            with: '{"path":"api/checkout.go","old":"sendReceipt(r.Context(),","new":"sendReceipt(context.WithoutCancel(r.Context()),"}'
            result: Edited api/checkout.go, 1 line changed.
          - call: run
            with: '{"command":"go test ./..."}'
            result: "ok    shop/store  (cached)\nok    shop/api    0.598s"
          - say: |
              All twelve stores now stop a query when its request ends, and the tests pass.

              That uncovered one caller that **relied** on the context being ignored. Receipts are sent after the reply, so that work now outlives the request on purpose:

              ```diff
              -go h.sendReceipt(r.Context(), order.ID)
              +go h.sendReceipt(context.WithoutCancel(r.Context()), order.ID)
              ```
        feedback: [{name: tests-pass, value: 1}]
      - user: Good. Can that goroutine hang for ever now?
        steps:
          - say: It can, as nothing bounds it. I'll give it a deadline.
            call: edit_file
            with: '{"path":"api/receipt.go","old":"orderID int64) {\n","new":"orderID int64) {\n\tctx, cancel := context.WithTimeout(ctx, time.Minute)\n\tdefer cancel()\n"}'
            result: Edited api/receipt.go, 2 lines added.
          - call: run
            with: '{"command":"go test -race ./api"}'
            result: ok    shop/api    2.871s
          - say: |
              It now gives up after a minute:

              ```go
              func (h *handler) sendReceipt(ctx context.Context, orderID int64) {
                  ctx, cancel := context.WithTimeout(ctx, time.Minute)
                  defer cancel()
              ```

  - name: flaky-test
    copies: 8
    turns:
      - user: TestBasketTotal fails about one run in five. Why?
        steps:
          - each: [Let me see it fail., It passed. Once more., And again.]
            steps:
              - say: "{item}"
                call: run
                with: '{"command":"go test -count=1 -run TestBasketTotal ./basket"}'
                result: ok    shop/basket 0.014s
          - say: Running it again tells me nothing, so I'll read it.
            call: read_file
            with: '{"path":"basket/total.go"}'
            result: |
              package basket

              func Total(prices map[string]float64) (sum float64) {
                  for _, price := range prices {
                      sum += price
                  }
                  return sum
              }
          - say: "`Total` adds floats in the order of a map, which is random, and float addition depends on order. Keep prices as whole cents in an `int64`."
