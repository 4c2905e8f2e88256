# The spec for the made-up table of `diffgen demo`. Every domain here is public knowledge.
name: visits
source: visits
epsilon: 1
unit: {column: patient_id}  # All of a patient's visits are protected together.
order_by: admitted_on
label: readmitted
keep: [[district, sex]]
rules:
  - ward <> 'Maternity' OR (sex = 'female' AND age < 55)
  - previous(outcome) <> 'died'
  - outcome <> 'died' OR readmitted = 'no'
totals:
  - {of: own_payment, by: [ward]}
columns:
  visit_id: {type: key}
  patient_id: {type: key}
  admitted_on: {type: date, min: 2024-01-01, max: 2024-12-31, calendar: [quarter, month]}
  age: {type: integer, min: 18, max: 100, constant: true}  # At the start of the year.
  sex: {values: [female, male], constant: true}
  district:
    constant: true
    taxonomy:
      City: [Harbour, Old Town, Riverside]
      Country: [Hillcrest, Lakeside, Moorland]
  smoker: {values: [never, former, current], missing: [unknown], constant: true}
  ward:
    taxonomy:
      Medical: [Cardiology, Respiratory, Oncology]
      Surgical: [Orthopaedics, General surgery]
      Other: [Maternity]
  admission: {values: [planned, emergency]}
  nights: {type: integer, min: 0, max: 60, otherwise: clamp}
  own_payment: {type: real, min: 0, max: 20000, decimals: 2, otherwise: clamp}
  outcome: {values: [home, care home, died]}
  readmitted: {values: [no, yes]}  # Within 30 days of leaving.
