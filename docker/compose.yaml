# Two paired sites, each on a MySQL server of its own, ready for the example job. See README.md.
name: fedflow

x-site: &site
  image: fedflow
  pull_policy: never
  entrypoint: [tini, --, python, /opt/fedflow/set_up.py]
  restart: unless-stopped
  stop_grace_period: 15s # the server takes up to 10 s to end its children
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-database: &database
  image: docker.io/library/mysql:8.4
  restart: unless-stopped
  stop_grace_period: 60s
  environment:
    MYSQL_DATABASE: fedflow
    MYSQL_USER: fedflow
    MYSQL_PASSWORD_FILE: /passwords/fedflow
    MYSQL_RANDOM_ROOT_PASSWORD: "yes"
    MYSQL_ROOT_HOST: localhost
  depends_on:
    passwords: {condition: service_completed_successfully}
  healthcheck:
    # Over TCP, because the server that first fills the volume listens only on a socket.
    test: [CMD, mysqladmin, ping, --silent, --host=127.0.0.1]
    interval: 5s
    start_period: 5m

services:
  passwords: # runs once; as root, who owns a new volume
    <<: *site
    build: {context: .., dockerfile: docker/Dockerfile}
    command: [passwords, /lender/fedflow, /shop/fedflow]
    user: "0"
    restart: "no"
    network_mode: none
    healthcheck: {disable: true}
    volumes: ["lender-passwords:/lender", "shop-passwords:/shop"]

  lender:
    <<: *site
    hostname: lender
    command: [site, lender, --host=0.0.0.0, "--peer-address=lender:9381", "--database=fedflow@lender-db:3306/fedflow"]
    environment:
      FEDFLOW_PUBLIC_URL: https://127.0.0.1:9391
    ports: ["127.0.0.1:9391:9380"]
    networks: [peers, lender]
    volumes: ["lender:/var/lib/fedflow", "lender-passwords:/passwords:ro", "cards:/exchange"]
    depends_on:
      lender-db: {condition: service_healthy}
      shop-db: {condition: service_healthy} # so that the two start together, as each waits for the other's card

  shop:
    <<: *site
    hostname: shop
    command: [site, shop, --host=0.0.0.0, "--peer-address=shop:9381", "--database=fedflow@shop-db:3306/fedflow"]
    environment:
      FEDFLOW_PUBLIC_URL: https://127.0.0.1:9392
    ports: ["127.0.0.1:9392:9380"]
    networks: [peers, shop]
    volumes: ["shop:/var/lib/fedflow", "shop-passwords:/passwords:ro", "cards:/exchange"]
    depends_on:
      lender-db: {condition: service_healthy}
      shop-db: {condition: service_healthy}

  lender-db:
    <<: *database
    networks: [lender]
    volumes: ["lender-db:/var/lib/mysql", "lender-passwords:/passwords:ro"]

  shop-db:
    <<: *database
    networks: [shop]
    volumes: ["shop-db:/var/lib/mysql", "shop-passwords:/passwords:ro"]

networks:
  peers:
  lender: {internal: true}
  shop: {internal: true}

volumes:
  cards:
  lender:
  lender-db:
  lender-passwords:
  shop:
  shop-db:
  shop-passwords:
