# Go's side of the OpenAPI file, kept out of what is served.
overlay: 1.0.0
info: {title: Go types, version: "1"}
actions:
  - description: An absent string is empty. Numbers and booleans keep their pointers, since zero is an answer.
    target: $..[?(@.type == 'string')]
    update: {x-go-type-skip-optional-pointer: true}
  - description: An absent time is zero, and an empty body is still a body.
    target: $..[?(@.format == 'date-time' || @.format == 'byte')]
    update: {x-omitempty: false, x-omitzero: true}
