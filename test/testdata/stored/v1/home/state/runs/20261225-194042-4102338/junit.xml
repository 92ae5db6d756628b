<?xml version="1.0" encoding="UTF-8"?>
<testsuites>
  <testsuite name="proofrig" tests="1" failures="1" errors="0" skipped="0" time="0.663">
    <testcase classname="criteria" name="price" time="0.299">
      <failure message="expected json == 400; observed json is 425">  requirement  It costs what was agreed&#xA;  step         GET /price  (proof/price.yaml:7:17)&#xA;  expected     json == 400&#xA;  observed     json is 425&#xA;  on the base  it fails too&#xA;  reproduce    proofrig verify --only price --seed gao3ylgs6m&#xA;</failure>
    </testcase>
  </testsuite>
</testsuites>
