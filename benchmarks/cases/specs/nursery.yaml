# UCI Nursery, by Rajkovic (CC BY 4.0).
# Model-written, with the public data in view. That is no way to choose a domain for private data.
name: nursery
source: nursery
epsilon: 1
unit: row
label: classification
columns:
  parents: {values: [usual, pretentious, great_pret]}
  has_nurs: {values: [proper, less_proper, improper, critical, very_crit]}
  form: {values: [complete, completed, incomplete, foster]}
  children: {values: ['1', '2', '3', more]}
  housing: {values: [convenient, less_conv, critical]}
  finance: {values: [convenient, inconv]}
  social: {values: [nonprob, slightly_prob, problematic]}
  health: {values: [recommended, priority, not_recom]}
  classification: {values: [recommend, priority, not_recom, very_recom, spec_prior]}
