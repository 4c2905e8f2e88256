# NIST's excerpt of the American Community Survey, with each person's survey weight.
# Model-written, with the public data in view. That is no way to choose a domain for private data.
name: weighted
source: weighted
epsilon: 1
unit: row
weight: PWGTP
columns:
  PUMA: {values: [01-01301, 06-07502, 06-08507, 08-00803, 13-04600, 17-03529, 17-03531, 19-01700,
        24-01004, 26-02702, 28-01100, 29-01901, 30-00600, 32-00405, 36-03710, 36-04010,
        38-00100, 40-00200, 51-01301, 51-51255]}
  AGEP: {type: integer, min: 0, max: 99}
  SEX: {values: ['1', '2']}
  MSP: {values: ['1', '2', '3', '4', '5', '6'], missing: [N]}
  HISP: {values: ['0', '1', '2', '3', '4']}
  RAC1P: {values: ['1', '2', '3', '4', '5', '6', '7', '8', '9']}
  EDU:
    taxonomy:
      No diploma: ['1', '2', '3', '4']
      High school: ['5', '6']
      Some college: ['7', '8']
      Degree: ['9', '10', '11', '12']
    missing: [N]
  PINCP: {type: real, min: -10000, max: 1500000, missing: [N]}
  POVPIP: {type: integer, min: 0, max: 501, missing: [N]}
  OWN_RENT: {values: ['0', '1', '2']}
  PWGTP: {type: integer, min: 1, max: 5000}
