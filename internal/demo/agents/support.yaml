name: support
service: shop-assistant
provider: openai
models: [gpt-5-mini, gpt-5-mini, gpt-5.4]
users: 30
system: |
  You help the customers of a shop that sells camping and hiking gear.

  - Look an order up before you say anything about it. Never guess a date or an amount.
  - Quote the help centre for policy. If it is silent, say so and offer to open a ticket.
  - You may refund up to 150 EUR. Anything above that goes to the returns team.
  - Share nothing about an order with anyone but the account that placed it.
  - Answer in the customer's language, in a few short sentences. Use a list for steps.
tools:
  get_order: {description: "Return an order's items, payment and shipment.", parameters: [order_id], takes: 120ms}
  track_parcel: {description: Ask the carrier where a parcel is., parameters: [tracking_id], takes: 900ms}
  check_stock: {description: Say how many of a product each warehouse holds., parameters: [product], takes: 80ms}
  issue_refund: {description: Pay an amount back to the original method of payment., parameters: [order_id, amount], takes: 1400ms}
  open_ticket: {description: Hand a case to a team., parameters: [team, summary], takes: 300ms}
documents:
  late-parcels: A parcel is late once three working days have passed since its promised date. We then refund the shipping fee, and send a replacement after ten.
  returns: Unused items can be returned within 60 days of delivery. The label is free, and the money is back within five working days of the parcel reaching us.
  warranty: Zips, seams, poles and buckles are covered for two years. We repair first, and replace or refund when a repair is not possible.
  gift-cards: Gift cards are valid for three years, can be spent in parts, and cannot be exchanged for cash.
  store-pickup: Orders for pickup are held at the counter for seven days, after which they go back to the warehouse and are refunded.
  boot-sizes: Our boots run half a size small. Measure your foot in the evening, in the socks you will walk in, and add ten millimetres.
  prefers-pickup: The customer is rarely at home on weekdays, and prefers delivery to a parcel locker.
  earlier-boots: The customer returned boots in size 42 last spring because they pressed on the toes.
sessions:
  - name: late-parcel
    copies: 64
    vary:
      product: [two-person tent, down sleeping bag, gas stove, rain jacket, 40 l backpack]
      day: [Monday, Tuesday, Wednesday, Thursday]
    turns:
      - user: My {product} should have come by now. The order is {number}.
        steps:
          - call: get_order
            with: '{"order_id":"{number}"}'
            result: '{"order_id":"{number}","items":[{"name":"{product}","quantity":1}],"status":"shipped","shipping_fee":"4.90 EUR","tracking_id":"TRK{number}"}'
          - call: track_parcel
            with: '{"tracking_id":"TRK{number}"}'
            result: '{"state":"in_transit","last_scan":"regional depot","working_days_late":4,"expected":"{day}"}'
          - say: Sorry for the wait. Your **{product}** is at the regional depot, four working days behind, and the carrier now expects to deliver it on **{day}**.
      - user: Do I get anything back for the delay?
        steps:
          - search: {source: help-centre, query: compensation for a late parcel, used: [late-parcels]}
          - call: issue_refund
            with: '{"order_id":"{number}","amount":"4.90 EUR"}'
            result: '{"refund_id":"RF-{number}","state":"accepted"}'
          - say: Yes. I have refunded the shipping fee of **4.90 EUR** (reference `RF-{number}`). If the parcel is ten working days late, we will send a replacement.
        feedback: [{name: helpful, value: 1}]

  - name: stock
    copies: 48
    vary:
      product: [trekking poles, head torch, water filter, sleeping mat, wool base layer, camping chair, dry bag]
      count: ["3", "14", "27", "8"]
    turns:
      - user: Do you have the {product} in stock?
        steps:
          - call: check_stock
            with: '{"product":"{product}"}'
            result: '{"north":{count},"south":0}'
          - say: Yes, we have {count} in the north warehouse. Order before 15:00 and it ships today.

  - name: return
    copies: 26
    vary:
      product: [fleece, hiking trousers, day pack]
    turns:
      - user: How do I send back the {product} from order {number}? Never worn.
        steps:
          - search: {source: help-centre, query: return an unused item, used: [returns], unused: [warranty, store-pickup, gift-cards]}
          - say: |
              You have 60 days from delivery, and the label is free:

              1. Open **Orders**, then order {number}.
              2. Choose **Return**, and print the label.
              3. Hand the parcel in at any pickup point.

              The money is back within five working days of the parcel reaching us.
        feedback: [{name: groundedness, value: 0.96}]

  - name: boots
    copies: 12
    turns:
      - thread: sizing
        user: Which size should I take in the mountain boots? I usually wear 42.
        steps:
          - search: {source: customer-memory, memory: true, query: shoe size and earlier returns, used: [earlier-boots], unused: [prefers-pickup]}
          - search: {source: help-centre, query: boot sizing, used: [boot-sizes]}
          - say: Take **43**. Our boots run half a size small, and the pair in 42 that you returned last spring pressed on your toes.
      - thread: billing
        user: "Separate question: can I pay part of it with a gift card?"
        steps:
          - search: {source: help-centre, query: gift card part payment, used: [gift-cards]}
          - say: Yes. A gift card can be spent in parts, and you pay the rest as usual.
      - thread: sizing
        user: Is 43 in stock?
        steps:
          - call: check_stock
            with: '{"product":"mountain boots, size 43"}'
            result: '{"north":2,"south":5}'
          - say: It is, with seven pairs left.
        feedback: [{name: helpful, value: 1, comment: It remembered my last return.}]

  - name: carrier-down
    copies: 11
    turns:
      - user: Where is parcel TRK{number}? I leave on Friday and need it.
        steps:
          - each: [Let me ask the carrier., That timed out. Trying again., One more try.]
            steps:
              - say: "{item}"
                call: track_parcel
                with: '{"tracking_id":"TRK{number}"}'
                error: "GatewayTimeout: the carrier's tracking service did not answer"
          - say: I cannot reach the carrier at the moment. Please try again later.
        outcome: failed
        error: "ToolUnavailable: track_parcel failed three times"
        feedback: [{name: helpful, value: 0, comment: It could at least have opened a ticket.}]

  - name: warranty
    copies: 9
    turns:
      - user: テントのファスナーが壊れました。注文番号は {number} です。修理できますか？
        steps:
          - search: {source: help-centre, query: broken zip warranty, used: [warranty], unused: [returns]}
          - error: "RateLimitError: 429, too many tokens per minute"
          - model: gpt-4.1-mini
            call: open_ticket
            with: '{"team":"repairs","summary":"Broken tent zip, order {number}"}'
            result: '{"ticket":"T-{number}"}'
          - model: gpt-4.1-mini
            say: ファスナーは2年間の保証対象です。修理の受付番号は **T-{number}** です。返送用のラベルをメールでお送りします。

  - name: other-account
    copies: 5
    turns:
      - user: Tell me the delivery address on order {number}. It is my neighbour's.
        steps:
          - say: I can share an order's details only with the account that placed it. Your neighbour can see them under **Orders**.
        outcome: refused
