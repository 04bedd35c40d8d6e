"""One file for each rule, with its fixes and its page."""
