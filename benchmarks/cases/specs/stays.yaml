# UCI Diabetes 130-US Hospitals, by Clore, Cios, DeShazo and Strack (CC BY 4.0): stays in order.
# Model-written, with the public data in view. That is no way to choose a domain for private data.
name: stays
source: stays
epsilon: 2
unit: {column: patient_nbr}
order_by: encounter_id
columns:
  patient_nbr: {type: key}
  race: {values: [Caucasian, AfricanAmerican, Hispanic, Asian, Other], missing: ['?'], constant: true}
  gender: {values: [Female, Male], missing: [Unknown/Invalid], constant: true}
  age: {values: ['[0-10)', '[10-20)', '[20-30)', '[30-40)', '[40-50)', '[50-60)', '[60-70)', '[70-80)', '[80-90)', '[90-100)']}
  admission_type_id: {values: ['1', '2', '3', '4', '5', '6', '7', '8']}
  time_in_hospital: {type: integer, min: 1, max: 14}
  num_medications: {type: integer, min: 0, max: 100}
  number_emergency: {type: integer, min: 0, max: 100}
  number_inpatient: {type: integer, min: 0, max: 30}
  number_diagnoses: {type: integer, min: 1, max: 20}
  A1Cresult: {values: [None, Norm, '>7', '>8']}
  insulin: {values: ['No', Steady, Up, Down]}
  readmitted: {values: ['NO', '>30', '<30']}
