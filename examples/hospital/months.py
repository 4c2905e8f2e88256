"""Write the demo's made-up visits as twelve files, 2024-01.csv to 2024-12.csv, in this folder."""

from flows.demo import made_up_visits

visits = made_up_visits()
for month, rows in visits.groupby(visits["admitted_on"].dt.strftime("%Y-%m")):
    rows.to_csv(f"{month}.csv", index=False)
