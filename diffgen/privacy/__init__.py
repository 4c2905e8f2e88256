"""The meter, the mechanisms, the scores and the counting interface: the code to audit first."""
