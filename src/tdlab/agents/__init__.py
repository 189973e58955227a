"""The public learners: validation, seeding, history, verdicts and saving."""
