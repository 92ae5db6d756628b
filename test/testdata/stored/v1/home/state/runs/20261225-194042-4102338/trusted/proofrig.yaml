version: 1
tools: [fixture]
services:
  api: {run: [fixture], port: 8080}
