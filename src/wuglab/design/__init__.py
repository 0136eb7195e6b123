"""Study files, and the schedules that they realise."""
