libclustermark_a_SOURCES += src/trial/trial.h
