package: lens
output: types.gen.go
generate:
  models: true
compatibility:
  always-prefix-enum-values: true
output-options:
  include-tags: [lens]
  name-normalizer: ToCamelCaseWithInitialisms
  additional-initialisms: [IDs]
  prefer-skip-optional-pointer-on-container-types: true
  overlay:
    path: overlay.yaml
