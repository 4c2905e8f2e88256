# UCI Bank Marketing, by Moro, Rita and Cortez (CC BY 4.0).
# Model-written, with the public data in view. That is no way to choose a domain for private data.
name: bank
source: bank
epsilon: 1
unit: row
label: y
columns:
  age: {type: integer, min: 18, max: 100}
  job:
    taxonomy:
      Employed:
        Office: [admin., management, technician]
        Manual: [blue-collar, services, housemaid]
        Own account: [entrepreneur, self-employed]
      Not employed: [retired, student, unemployed]
    missing: [unknown]
  marital: {values: [single, married, divorced]}
  education: {values: [primary, secondary, tertiary], missing: [unknown]}
  default: {values: ['no', 'yes']}
  balance: {type: integer, min: -10000, max: 110000}
  housing: {values: ['no', 'yes']}
  loan: {values: ['no', 'yes']}
  contact: {values: [cellular, telephone], missing: [unknown]}
  day: {type: integer, min: 1, max: 31}
  month:
    taxonomy:
      Q1: [jan, feb, mar]
      Q2: [apr, may, jun]
      Q3: [jul, aug, sep]
      Q4: [oct, nov, dec]
  duration: {type: integer, min: 0, max: 5000}
  campaign: {type: integer, min: 1, max: 100}
  pdays: {type: integer, min: 0, max: 1000, missing: ['-1']}
  previous: {type: integer, min: 0, max: 300}
  poutcome: {values: [failure, other, success], missing: [unknown]}
  y: {values: ['no', 'yes']}
