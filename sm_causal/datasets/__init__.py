"""Published covariance matrices and contingency tables.

All are reprinted in Spirtes, Glymour and Scheines, *Causation, Prediction, and Search* (2nd ed.,
2000), in the section given. Each has `load_pandas()`, `load()`, `TITLE`, `SOURCE` and `NOTE`.

Examples
--------
>>> marks = math_marks.load_pandas()
>>> marks.cov.shape, marks.nobs
((5, 5), 88)
"""

from sm_causal.datasets.table import Table

afqt = Table(
    "afqt",
    "Armed Forces Qualification Test",
    "Spirtes, Glymour, Scheines and Sorensen (1990); section 8.2.1",
    "Covariances of the AFQT score, its components AR (arithmetic), NO (numerical operations) and "
    "WK (words), and the other tests MK (mathematics), EI (electronics), MC (mechanics) and GS "
    "(science).",
    6224,
)
bentler_peeler = Table(
    "bentler_peeler",
    "Personality and sexual response",
    "Bentler and Peeler (1979); section 5.8.3",
    "Correlations among female undergraduates of extraversion (E), neuroticism (N), attitude to "
    "masturbation (ATM), heterosexual and monosexual behaviour (HET, MONO), and the ratings of "
    "each (SCOR, SMOR).",
    281,
)
fertility = Table(
    "fertility",
    "Education and age at first birth",
    "Rindfuss, Bumpass and St. John (1980); section 5.8.2",
    "Covariances among married women of education at marriage (ED), age at first birth (AGE), "
    "father's occupation (DADSO), RACE, siblings (NOSIB), FARM background, region (REGN), two "
    "adults at home (ADOLF), religion (REL), smoking (YCIG) and miscarriage (FEC).",
    1766,
)
foreign_investment = Table(
    "foreign_investment",
    "Foreign investment and political exclusion",
    "Timberlake and Williams (1984); section 8.2.3",
    "Correlations across countries of political exclusion (PO), foreign investment (FI), energy "
    "development (EN) and lack of civil liberties (CV).",
    72,
)
leading_crowd = Table(
    "leading_crowd",
    "The leading crowd",
    "Coleman (1964); section 5.8.7",
    "Counts of schoolboys by whether they belong to the leading crowd and how they regard it, at "
    "two interviews. Use freq_weights='count'.",
    3398,
    is_matrix=False,
)
math_marks = Table(
    "math_marks",
    "Examination marks in mathematics",
    "Mardia, Kent and Bibby (1979); section 6.12",
    "Covariances of students' marks in five subjects.",
    88,
)
publishing = Table(
    "publishing",
    "Publishing productivity in psychology",
    "Rodgers and Maranto (1989); section 5.8.1",
    "Correlations among academic psychologists of ABILITY, quality of graduate programme (GPQ), "
    "early publications (PREPROD), quality of first job (QFJ), SEX, citations (CITES) and "
    "publications (PUBS).",
    162,
)
spartina = Table(
    "spartina",
    "Biomass of Spartina grass",
    "Linthurst (1979); section 8.2.2",
    "Correlations of biomass (BIO) and 14 properties of the soil. NA is sodium.",
    45,
)
three_binary = Table(
    "three_binary",
    "Three simulated binary variables",
    "Heckerman, Meek and Cooper (1999); section 12.5.4",
    "Counts of X, Y and Z at five sample sizes, one column for each. Keep X, Y, Z and one of "
    "those columns, and name it in freq_weights. nobs is the largest size.",
    2000,
    is_matrix=False,
)
