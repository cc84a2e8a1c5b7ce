"""Gymnasium views: one learner against agents."""
