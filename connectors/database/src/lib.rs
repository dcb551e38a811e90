//! PostgreSQL, MySQL and MariaDB as sources and sinks for Howdah.
