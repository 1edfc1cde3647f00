"""What the classical learners share: transitions, features, policies, and learning from one step at a time."""
