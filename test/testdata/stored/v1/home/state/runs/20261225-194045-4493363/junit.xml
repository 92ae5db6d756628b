<?xml version="1.0" encoding="UTF-8"?>
<testsuites>
  <testsuite name="proofrig" tests="1" failures="0" errors="0" skipped="0" time="0.673">
    <testcase classname="criteria" name="price" time="0.184"></testcase>
  </testsuite>
</testsuites>
