"""From videos to counts: `surveying.survey` does the job, and `surveying.publish` writes its tables again."""
