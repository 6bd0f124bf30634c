"""The commands that set up a project, run the stages of its pipeline and report on them."""
