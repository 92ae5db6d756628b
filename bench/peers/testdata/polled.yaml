# Compose only starts the containers, on a network that is kept, and the test finds out when they are ready.
services:
  worker: {depends_on: [queue], restart: on-failure} # it ends if Redis is not there yet
networks:
  default: {name: "${NETWORK}", external: true}
