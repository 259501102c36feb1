"""One message to many: a queue of recipients, opened in pages and sent in batches."""
