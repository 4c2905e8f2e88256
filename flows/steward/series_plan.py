"""What `plan` says of a series: each release's part, and its gain over an even split."""

from typing import Any

from diffgen.methods.table_shares import usual_noise
from diffgen.privacy.budget import Cost, release_budget
from diffgen.spec import Spec

# A smaller change in the width of noise is not worth a word.
CLEAR_GAIN = 1.05


def plan_series(spec: Spec) -> dict[str, Any]:
    """`gain` is how many times wider a count's noise would be if ε and δ were split evenly.

    The even split gets the narrower of Laplace and Gaussian noise, as a release would.
    """
    assert spec.series
    part, even = release_budget(spec), Cost(spec.epsilon / spec.series)
    even_noise = min(
        usual_noise(spec, own) for own in (even, even.concentrated(spec.delta / spec.series))
    )
    return {
        "parts": spec.series,
        "rho": float(part.rho * spec.series) or None,
        "rho_each": float(part.rho) or None,
        "even_epsilon": float(even.epsilon),
        "even_delta": float(spec.delta / spec.series),
        "gain": even_noise / usual_noise(spec, part),
    }


def notes_on_series(spec: Spec, series: dict[str, Any]) -> list[str]:
    gain, even = series["gain"], f"ε={series['even_epsilon']:.3g}"
    if not spec.delta:
        notes = [
            f"With no δ a series gains nothing over an even split: each release has {even}. "
            + (
                "A `delta`, such as 1e-7, would let its noise grow only as the root of `series`."
                if spec.method == "adaptive"
                else "`method: paper` takes no δ."
            )
        ]
    else:
        even = f"an even split, of {even}, δ={series['even_delta']:.3g} each"
        part = f"Each release has ρ={series['rho_each']:.4g}, of {series['rho']:.4g} in all."
        if gain > CLEAR_GAIN:
            notes = [f"{part} Its noise is about {gain:.1f} times narrower than under {even}."]
        elif gain > 1 / CLEAR_GAIN:
            notes = [f"{part} That gains nothing over {even}."]
        else:
            notes = [
                f"{part} With so few counts, its noise is about {1 / gain:.1f} times wider than "
                f"under {even}. Remove `delta` to have that."
            ]
    if spec.period and not spec.unit.person:
        notes.append(
            "With `unit: row`, periods hold different rows. Without `series`, every period could "
            "spend the whole ε under the same cap, and have far less noise."
        )
    return notes
