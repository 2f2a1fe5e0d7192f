<mediawiki xmlns="http://www.mediawiki.org/xml/export-0.11/" xml:lang="en">
  <siteinfo><sitename>Sample</sitename><base>https://encyclopedia.example/wiki/Main_Page</base></siteinfo>
  <page>
    <title>Sundial</title><ns>0</ns><id>1</id>
    <revision><text>{{Short description|Instrument}}
A '''sundial''' is an instrument that shows the time of day by the position of a [[shadow]]. The part that casts the shadow is called the ''gnomon'', and in most designs it is set parallel to the axis of the [[Earth|earth]].&lt;ref&gt;A footnote.&lt;/ref&gt; A dial made for one latitude must be tilted before it can be used at another.

== Accuracy ==
The sun runs ahead of the clock in some months and behind it in others, by as much as a quarter of an hour. Careful makers engrave a table of corrections on the plate.

[[Category:Clocks]]</text></revision>
  </page>
  <page>
    <title>Shadow clock</title><ns>0</ns><id>2</id><redirect title="Sundial" />
    <revision><text>#REDIRECT [[Sundial]]</text></revision>
  </page>
  <page>
    <title>Dry stone wall</title><ns>0</ns><id>3</id>
    <revision><text>A '''dry stone wall''' is built without [[mortar]], and is held together by the weight and fit of its stones. It usually has two faces that lean toward each other, with small rubble packed between them. Long stones are laid across at intervals to tie the faces together.

== Use ==
Such walls are common in [[upland]] districts, where stone has to be cleared from the fields and hedges grow poorly. They drain freely, and they can settle a good deal without falling.</text></revision>
  </page>
</mediawiki>
