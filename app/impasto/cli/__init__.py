"""The subcommands. Each reads its arguments, calls the library and prints; heavy imports come late."""
