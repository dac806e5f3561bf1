"""Running unattended: the jobs, their deployments in Prefect, and what starts them."""
