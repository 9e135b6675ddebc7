name: analyst
service: data-chat
provider: gcp.gemini
models: [gemini-2.5-pro, gemini-2.5-flash]
users: 8
system: |
  You answer questions about the shop's data by writing PostgreSQL. You can only read.

  orders(id, account_id, placed_at, region, status, total_cents)
  order_items(order_id, product_id, quantity, price_cents)
  products(id, name, category)
  returns(order_id, product_id, reason, received_at)
  visits(day, region, sessions, checkouts)

  Show the query with every answer. Amounts are in cents of a euro. Leave out cancelled orders.
tools:
  run_sql: {description: Run one read-only query and return its rows as CSV., parameters: [query], takes: 1800ms}
sessions:
  - name: revenue
    copies: 24
    vary:
      region: [north, south, coast]
    turns:
      - user: What sold best in the {region} region last month?
        steps:
          - call: run_sql
            with: '{"query":"SELECT p.category, sum(i.quantity * i.price) FROM order_items i JOIN products p ON p.id = i.product_id GROUP BY 1"}'
            error: "UndefinedColumn: column i.price does not exist"
          - say: The column is `price_cents`, and I left out the region and the month.
            call: run_sql
            with: '{"query":"SELECT p.category, sum(i.quantity * i.price_cents) / 100 AS eur FROM orders o JOIN order_items i ON i.order_id = o.id JOIN products p ON p.id = i.product_id WHERE o.region = ''{region}'' AND o.status <> ''cancelled'' AND date_trunc(''month'', o.placed_at) = date_trunc(''month'', now() - interval ''1 month'') GROUP BY 1 ORDER BY 2 DESC LIMIT 3"}'
            result: "category,eur\ntents,1{number}\nfootwear,88410\nsleeping,61275"
          - say: |
              **Tents** led in the {region} region.

              | category | revenue (EUR) |
              |---|--:|
              | tents | 1{number} |
              | footwear | 88410 |
              | sleeping | 61275 |

              ```sql
              SELECT p.category, sum(i.quantity * i.price_cents) / 100 AS eur
              FROM orders o
              JOIN order_items i ON i.order_id = o.id
              JOIN products p ON p.id = i.product_id
              WHERE o.region = '{region}' AND o.status <> 'cancelled'
                AND date_trunc('month', o.placed_at) = date_trunc('month', now() - interval '1 month')
              GROUP BY 1 ORDER BY 2 DESC LIMIT 3;
              ```
        feedback: [{name: correctness, value: 1, label: pass}]

  - name: chart
    copies: 4
    turns:
      - user: These are last week's checkouts by day, Monday first. What stands out?
        chart: true
        steps:
          - say: |
              Checkouts rise steadily all week except on **Friday**, the orange bar, which is about a quarter of the days on either side.

              > Saturday is back on the trend, which looks more like an outage or missing data than a fall in demand.

              Compare `sessions` with `checkouts` for that day: if visits held up, look at the payment page.

  - name: returns-report
    copies: 7
    turns:
      - user: Write up why things get returned, with a paragraph for each reason.
        steps:
          - call: run_sql
            with: '{"query":"SELECT reason, count(*) FROM returns GROUP BY 1 ORDER BY 2 DESC"}'
            result: "reason,count\ntoo small,912\nchanged mind,604\ntoo large,377\nfaulty,141\narrived late,96"
          - cut_off: true
            say: |
              ## Why things come back

              Of 2,130 returns, **61%** are about size.

              ### Too small (912)
              This is the largest reason by far, and more than twice as common as its opposite. A gap that wide points at the size guide rather than at chance.

              ### Changed mind (604)
              These items come back unused and can be sold again, so their cost is mostly the
        feedback: [{name: correctness, value: 0, label: fail, comment: The report stops in the middle of a sentence.}]

  - name: slow-query
    copies: 4
    turns:
      - user: For every pair of products, how often are they bought together?
        steps:
          - call: run_sql
            with: '{"query":"SELECT a.product_id, b.product_id, count(*) FROM order_items a, order_items b GROUP BY 1, 2"}'
            error: "QueryCanceled: canceling statement due to statement timeout"
        outcome: timeout
        error: "DeadlineExceeded: the turn ran out of time"
