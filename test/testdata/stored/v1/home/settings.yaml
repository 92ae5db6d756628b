version: 1
prices:
  my-model: {input: 3, output: 15}
