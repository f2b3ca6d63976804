# Written by `make generate`. Do not edit.
# Checkouts share this environment, so it holds no ratinglab: each runs its own src.
name: ratinglab
channels:
- conda-forge
dependencies:
- python=3.11
- pip
- pip:
  - alembic==1.20.1
  - click==8.5.1
  - dask==2026.11.0
  - distributed==2026.11.0
  - filelock==4.7.0
  - ftfy==6.3.1
  - jinja2==3.1.6
  - lightgbm==4.7.0
  - llvmlite==0.50.0
  - matplotlib==3.11.2
  - mlflow==3.19.0
  - numba==0.68.1
  - numpy==2.4.6 ; python_full_version < '3.12'
  - numpy==2.5.5 ; python_full_version >= '3.12'
  - optuna==5.1.0
  - pandas==3.1.2
  - pooch==1.9.0
  - psutil==7.2.2
  - pyarrow==26.0.1
  - pydantic==2.14.4
  - python-calamine==0.12.0
  - pyyaml==6.0.5
  - requests==2.34.2
  - scikit-surprise==1.1.5
  - scipy==1.17.1 ; python_full_version < '3.12'
  - scipy==1.18.1 ; python_full_version >= '3.12'
  - sqlalchemy==2.1.10
  - statsmodels==0.15.0
  - threadpoolctl==3.8.0
  - tqdm==4.70.2
