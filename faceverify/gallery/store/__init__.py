"""All of the gallery's SQL: `database` opens the file, and each other module owns some of its tables."""
