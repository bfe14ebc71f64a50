# The HTTP API, with its gallery and collections in PostgreSQL. See docs/deployment.md.
services:
  api:
    build: .
    command: ["--processes", "2"]
    environment:
      FACEVERIFY_SECRET: ${FACEVERIFY_SECRET:?set it to 16 or more random characters}
      FACEVERIFY_GALLERY: postgresql://faceverify@database/faceverify
      FACEVERIFY_COLLECTIONS: postgresql://faceverify@database/faceverify
      PGPASSWORD: ${POSTGRES_PASSWORD:?set it to random characters}
    ports:
      - 127.0.0.1:8000:8000
    volumes:
      - models:/data
    depends_on:
      database:
        condition: service_healthy
    stop_grace_period: 30s
    restart: unless-stopped

  database:
    image: postgres:17
    environment:
      POSTGRES_USER: faceverify
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it to random characters}
    volumes:
      - database:/var/lib/postgresql/data
    healthcheck:
      # Over TCP, since the image first sets the database up with a server that has only a socket.
      test: ["CMD", "pg_isready", "--host", "127.0.0.1", "--username", "faceverify"]
      interval: 5s
      retries: 12
    restart: unless-stopped

volumes:
  models:
  database:
