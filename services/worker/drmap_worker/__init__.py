"""The Celery worker: it runs fits, scores and large addplot batches."""
