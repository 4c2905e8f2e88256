# The spec for the made-up table of `diffgen demo`. Every domain here is public knowledge.
name: visits
source: visits
epsilon: 1
unit: row
label: readmitted
keep: [[district, sex]]
rules:
  - ward <> 'Maternity' OR (sex = 'female' AND age < 55)
totals:
  - {of: own_payment, by: [ward]}
columns:
  admitted_on: {type: date, min: 2024-01-01, max: 2024-12-31, calendar: [quarter, month]}
  age: {type: integer, min: 18, max: 100}
  sex: {values: [female, male]}
  district:
    taxonomy:
      City: [Harbour, Old Town, Riverside]
      Country: [Hillcrest, Lakeside, Moorland]
  ward:
    taxonomy:
      Medical: [Cardiology, Respiratory, Oncology]
      Surgical: [Orthopaedics, General surgery]
      Other: [Maternity]
  admission: {values: [planned, emergency]}
  smoker: {values: [never, former, current], missing: [unknown]}
  earlier_visits: {type: integer, min: 0, max: 20, otherwise: clamp}
  nights: {type: integer, min: 0, max: 60, otherwise: clamp}
  own_payment: {type: real, min: 0, max: 20000, decimals: 2, otherwise: clamp}
  readmitted: {values: [no, yes]}
