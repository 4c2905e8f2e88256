"""What a column's name suggests about it."""

import re

KEYS = {"id", "nbr", "no", "nr", "num", "number", "key", "uuid", "guid", "ref", "hash"}
PEOPLE = {
    *("patient", "person", "customer", "cust", "user", "member", "client", "subject", "student"),
    *("employee", "emp", "participant", "respondent", "beneficiary", "donor", "pupil", "citizen"),
    *("individual", "subscriber", "applicant", "resident", "visitor", "household", "account"),
}
PERSON_KEYS = {"mrn", "ssn", "nhsnumber", "pid", "uid", "usubjid", "email", "emailaddress"}
PERSONAL = {
    *("name", "firstname", "lastname", "fullname", "givenname", "familyname", "surname"),
    *("username", "phone", "phonenumber", "telephone", "address", "street", "streetaddress"),
    *("passport", "iban", "ip", "ipaddress"),
}
CODES = {"id", "code", "cd", "type", "cat", "category", "class", "status", "zip", "postcode"}
CODES |= {"zipcode", "fips"}
AMOUNTS = {"n", "num", "number", "count", "age", "days", "years", "hours", "time", "amount"}
AMOUNTS |= {"total", "quantity", "qty", "size"}


def _words(name: str) -> list[str]:
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()) or [""]


def names_person(name: str) -> bool:
    """`patient_nbr`, `customerID`, `user`, `mrn`; not `patient_age` or `user_type_id`."""
    words = _words(name)
    joined = "".join(words)
    if joined in PERSON_KEYS or joined in PEOPLE:
        return True
    if any(joined.removesuffix(key) in PEOPLE for key in KEYS):
        return True
    last = words[-2:]
    return len(last) == 2 and last[0] in PEOPLE | {"id"} and last[1] in KEYS | PEOPLE - {*last[:1]}


def names_key(name: str) -> bool:
    words = _words(name)
    return words[-1] in KEYS or words[0] == "id" or names_person(name)


def names_personal_detail(name: str) -> bool:
    words = _words(name)
    if words[0] in PEOPLE | {"home", "work", "contact"}:
        words = words[1:]
    return "".join(words) in PERSONAL | PERSON_KEYS


def names_code(name: str) -> bool:
    return _words(name)[-1] in CODES


def names_amount(name: str) -> bool:
    return not AMOUNTS.isdisjoint(_words(name))
