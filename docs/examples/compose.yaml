# Three NATS servers and three Tabherd nodes on one host. Not run by this project's tests.
#
#   head -c 32 /dev/urandom > cluster.key && sudo chown 7420 cluster.key && sudo chmod 400 cluster.key
#   docker compose up --build --detach
#   docker compose exec node1 tabherd nodes

x-nats: &nats
  image: nats:2.10
  restart: unless-stopped
  command: --config /nats.conf
  configs: [nats.conf]

x-node: &node
  build: ../..
  # A node does not start until NATS has a leader.
  restart: unless-stopped
  depends_on: [nats1, nats2, nats3]
  shm_size: 1gb
  secrets: [cluster.key]
  command:
    - sh
    - -ec
    - |
      tabherd settings set cluster.nats_url nats://nats1:4222,nats://nats2:4222,nats://nats3:4222
      tabherd settings set cluster.key_file /run/secrets/cluster.key
      tabherd settings set cluster.replicas 3
      tabherd settings set server.public_url "$$ADDRESS"
      exec tabherd serve --listen 0.0.0.0:7420

services:
  nats1: { <<: *nats, environment: { NAME: nats1 }, volumes: ["nats1:/data"] }
  nats2: { <<: *nats, environment: { NAME: nats2 }, volumes: ["nats2:/data"] }
  nats3: { <<: *nats, environment: { NAME: nats3 }, volumes: ["nats3:/data"] }
  node1:
    <<: *node
    hostname: node1
    environment: { ADDRESS: "http://127.0.0.1:7421" }
    ports: ["127.0.0.1:7421:7420"]
    volumes: ["node1:/var/lib/tabherd"]
  node2:
    <<: *node
    hostname: node2
    environment: { ADDRESS: "http://127.0.0.1:7422" }
    ports: ["127.0.0.1:7422:7420"]
    volumes: ["node2:/var/lib/tabherd"]
  node3:
    <<: *node
    hostname: node3
    environment: { ADDRESS: "http://127.0.0.1:7423" }
    ports: ["127.0.0.1:7423:7420"]
    volumes: ["node3:/var/lib/tabherd"]

configs:
  nats.conf:
    content: |
      server_name: $$NAME
      jetstream { store_dir: /data, sync_interval: always }
      cluster {
        name: tabherd
        port: 6222
        routes: ["nats://nats1:6222", "nats://nats2:6222", "nats://nats3:6222"]
      }

secrets:
  cluster.key:
    file: cluster.key

volumes: { nats1: {}, nats2: {}, nats3: {}, node1: {}, node2: {}, node3: {} }
