"""Run identity, the run store, batches, plan and status."""
