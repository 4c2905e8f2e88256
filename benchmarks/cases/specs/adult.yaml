# UCI Adult, by Becker and Kohavi (CC BY 4.0). The taxonomies are those of examples/adult.
# Model-written, with the public data in view. That is no way to choose a domain for private data.
name: adult
source: adult
epsilon: 1
unit: row
label: income
columns:
  age: {type: integer, min: 15, max: 95}
  workclass:
    taxonomy:
      Company: [Private]
      Own business: [Self-emp-inc, Self-emp-not-inc]
      Public sector: [Federal-gov, State-gov, Local-gov]
      Unpaid: [Without-pay, Never-worked]
  fnlwgt: {type: integer, min: 0, max: 1500000}
  education:
    taxonomy:
      No degree:
        Left school early: [Preschool, 1st-4th, 5th-6th, 7th-8th, 9th, 10th, 11th, 12th]
        Finished school: [HS-grad, Some-college]
      Degree:
        First degree: [Assoc-voc, Assoc-acdm, Bachelors]
        Higher degree: [Masters, Prof-school, Doctorate]
  education-num: {type: integer, min: 1, max: 20}
  marital-status:
    taxonomy:
      Living with a spouse: [Married-civ-spouse, Married-AF-spouse]
      Living without one: [Never-married, Married-spouse-absent, Separated, Divorced, Widowed]
  occupation:
    taxonomy:
      Leading and expert: [Exec-managerial, Prof-specialty, Tech-support]
      Desk and shop: [Adm-clerical, Sales]
      Making and moving:
        [Craft-repair, Machine-op-inspct, Transport-moving, Handlers-cleaners, Farming-fishing]
      Serving: [Protective-serv, Armed-Forces, Priv-house-serv, Other-service]
  relationship:
    taxonomy:
      Spouse: [Husband, Wife]
      Relative: [Own-child, Other-relative]
      Unrelated: [Not-in-family, Unmarried]
  race: {values: [White, Black, Asian-Pac-Islander, Amer-Indian-Eskimo, Other]}
  sex: {values: [Female, Male]}
  capital-gain: {type: integer, min: 0, max: 100000}
  capital-loss: {type: integer, min: 0, max: 5000}
  hours-per-week: {type: integer, min: 1, max: 100}
  native-country:
    taxonomy:
      Americas:
        US and territories: [United-States, Puerto-Rico, Outlying-US(Guam-USVI-etc)]
        Elsewhere in the Americas:
          [Canada, Mexico, Guatemala, Honduras, El-Salvador, Nicaragua, Cuba, Jamaica, Haiti,
           Dominican-Republic, Trinadad&Tobago, Columbia, Ecuador, Peru]
      Europe:
        [England, Scotland, Ireland, France, Germany, Holand-Netherlands, Italy, Portugal, Greece,
         Poland, Hungary, Yugoslavia]
      Asia:
        [China, Hong, Taiwan, Japan, South, Philippines, Vietnam, Laos, Cambodia, Thailand, India,
         Iran]
  income: {values: [<=50K, '>50K']}
