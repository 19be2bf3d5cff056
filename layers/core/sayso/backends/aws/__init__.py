"""The back end on AWS: S3, SNS, EventBridge Scheduler, secrets and mail."""
