channels:
- conda-forge
dependencies:
- python=3.11.7
- pip<=23.2.1
- pip:
  - mlflow==3.18.2
  - numpy==2.4.6
  - pandas==3.1.2
  - pydantic==2.14.4
  - scikit-learn==1.9.1
  - scipy==1.17.1
  - skops==0.16.0
name: mlflow-env
