# A search server to try `nntp-bench elastic` on. It has no security, so it listens on 127.0.0.1 only.
services:
  search:
    image: ${ELASTICSEARCH_IMAGE:-docker.elastic.co/elasticsearch/elasticsearch:9.1.3}
    environment:
      - discovery.type=single-node
      - xpack.security.enabled=false
      - xpack.ml.enabled=false
      - ES_JAVA_OPTS=-Xms1g -Xmx1g
    ports: ["127.0.0.1:${SEARCH_PORT:-9200}:9200"]
