"""Games: the built-in ones for afterstates, and several learners in one world."""
