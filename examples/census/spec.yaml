# A general-purpose release of NIST's excerpt of the 2019 American Community Survey.
# Its codes, bounds and rules follow the survey's public codebook.
name: census
source: census
epsilon: 1
unit: row
rules:
  - (AGEP < 15) = (MSP IS NULL)      # Marital status and income are asked from age 15.
  - (AGEP < 15) = (PINCP IS NULL)
  - (AGEP < 3) = (EDU IS NULL)
  - AGEP >= 15 OR EDU < 9            # No child has a degree.
  - (HOUSING_TYPE = 1) = (OWN_RENT <> 0)
  - NOC < NPF                        # A family is more than its children.
totals:
  - {of: PINCP, by: [SEX]}
  - {of: PWGTP, by: [PUMA]}          # The survey weight, which adds up to an area's population.
columns:
  PUMA:
    values: [01-01301, 06-07502, 06-08507, 08-00803, 13-04600, 17-03529, 17-03531, 19-01700,
      24-01004, 26-02702, 28-01100, 29-01901, 30-00600, 32-00405, 36-03710, 36-04010, 38-00100,
      40-00200, 51-01301, 51-51255]
  AGEP: {type: integer, min: 0, max: 99}
  SEX: {values: [1, 2]}
  MSP: {values: [1, 2, 3, 4, 5, 6], missing: [N], sql_type: TINYINT}
  RAC1P: {values: [1, 2, 3, 4, 5, 6, 7, 8, 9]}
  NOC: {type: integer, min: 0, max: 19, missing: [N]}
  NPF: {type: integer, min: 2, max: 20, missing: [N]}
  HOUSING_TYPE: {values: [1, 2, 3]}
  OWN_RENT: {values: [0, 1, 2]}
  EDU:
    taxonomy:
      No diploma: [1, 2, 3, 4]
      High school: [5, 6]
      Some college: [7, 8]
      Degree: [9, 10, 11, 12]
    missing: [N]
    sql_type: TINYINT
  PINCP: {type: integer, min: -10000, max: 1500000, missing: [N]}
  DPHY: {values: [1, 2], missing: [N], sql_type: TINYINT}
  PWGTP: {type: integer, min: 1, max: 9999}
