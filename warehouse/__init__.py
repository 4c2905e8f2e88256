"""Private: loading files, counting in SQL, the ledger, stored releases and the public file."""
