# SPDX-License-Identifier: MIT
subdir('link')
subdir('sink')
subdir('drain')
subdir('recover')
subdir('receive')
