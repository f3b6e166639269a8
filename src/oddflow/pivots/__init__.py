"""The next question about a host, a domain or an incident, asked of records wherever they lie."""
