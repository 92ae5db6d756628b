version: 1
criteria:
  - id: price
    title: It costs what was agreed
    steps:
      - http: GET /price
        expect: json == 400
