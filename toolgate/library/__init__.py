"""The gate for programs that are agents themselves."""
