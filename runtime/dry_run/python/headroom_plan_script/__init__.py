"""The training script of `headroom dry-run PLAN`: a bare loop over the real frameworks, set up as the plan says."""
