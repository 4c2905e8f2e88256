# Model-written rules that every row of the nist case obeys. benchmarks.trust adds them to its spec.
rules:
  - (AGEP < 15) = (MSP IS NULL)
  - (AGEP < 15) = (PINCP IS NULL)
  - (PINCP IS NULL) = (PINCP_DECILE IS NULL)
  - AGEP >= 15 OR EDU NOT IN ('9', '10', '11', '12')
  - AGEP >= 16 OR INDP_CAT IS NULL
  - AGEP >= 17 OR DVET IS NULL
  - (HOUSING_TYPE = '1') = (OWN_RENT <> '0')
  - NOC < NPF
