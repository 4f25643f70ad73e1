"""Cut a program down to a finding and what it depends on, and make up what that needs to run."""
