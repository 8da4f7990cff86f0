version: v2
modules:
  - path: .
breaking:
  use:
    - FILE
